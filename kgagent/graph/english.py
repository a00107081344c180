"""The English that wording rests on: word classes, and the verbs behind common nouns."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _table(rows: dict[str, str]) -> dict[str, str]:
    return {word: value for words, value in rows.items() for word in words.split()}


ARTICLES = _words("a an the")
AUXILIARIES = _words("is are was were can cannot could may might must should will would does did do had")
NEGATIONS = _words("not never")
PREPOSITIONS = _words(
    """about above across after against along among around as at before behind below beside between by
    during for from in inside into near of on onto outside over than through to toward towards under until
    upon via with within without"""
)

VERBS = _words(
    """absorb accept accuse acquire act activate adjoin analyze administer admire advise affect announce
    appear apply appoint approve assemble assess attack attend attract audit authorise authorize become
    begin believe belong bind block border bring build buy call carry catalyse catalyze cause chair cite
    coach collaborate come compete complicate compose connect consist consume contain contribute control
    convert cover create cure date deal decrease defeat define deliver depend depict derive describe design
    detect develop diagnose die direct discover dislike distribute drive eat edit emigrate emit employ
    enable encode end endorse enforce enter establish evaluate execute exhibit exist export expose express
    extend feed fight finance flow follow found fund generate give go govern graduate grow handle happen
    hate help hire hold host implement import improve include increase induce influence inherit inhibit
    insure interact invent invest involve issue join kill know launch lead lease leave lend license lie like
    live love maintain make manage manufacture marry measure meet mention mentor mitigate monitor move need
    occur offer open operate oppose originate outperform oversee owe own paint participate pass pay perform
    play precede prefer prevent produce promote protect provide publish purchase raise reach receive
    recommend reduce refer regulate relate release rely rent replace report represent require reside result
    retain retire rule run secrete sell send serve settle share sign sing speak specialise specialize
    sponsor star start stay store study succeed sue supervise supply support suppress surround take target
    teach test threaten trade train travel treat trigger use visit win work write"""
)
NOUNS_TOO = _words(
    """act audit block border call cause chair coach control cover cure date deal design end export feed
    fund host import influence issue lead lease license measure mentor monitor need offer pay play purchase
    release rent report result rule share sign sponsor star start store study support target test trade
    train trigger use work"""
)
"""Verbs that, standing alone, name a thing."""

INTRANSITIVE = _words(
    """act appear belong collaborate compete consist contribute debut depend die emigrate fight flow
    graduate happen interact invest live merge move occur originate participate partner perform play refer
    reside result retire return serve settle sign specialise specialize star stay study teach travel vote
    work"""
)
"""Verbs whose past form is active before a preposition: `worked at`, but `was founded in`."""

PAST = _words(
    """ate beat became began bought brought built came drew drove fell flew fought gave grew held knew led
    left lost made met ran sang sold spoke taught took went won wrote"""
)
PARTICIPLES = _words(
    """born bought bound brought built chosen drawn driven found given grown held known led made paid seen
    set shot shown sold spoken sung taken taught won written"""
)
STATES = _words(
    """affiliated associated based called caused composed connected contained contraindicated controlled
    derived employed expressed found governed headquartered included indicated involved known led linked
    listed located managed married named operated owned practiced practised prescribed related required set
    situated spoken treated used"""
)
"""Participles that describe how things are, and so take `is`."""

ADJECTIVES = _words(
    """active adjacent available capable close compatible dependent different disjoint east equal equivalent
    famous identical native next north opposite part present responsible same similar south west"""
)
MUTUAL = _words(
    """adjacent ally border borders collaborated collaborates collaborator colleague competes competitor
    connected cousin different diplomatic divorced equivalent friend friends interacts marriage married
    marry merged neighbor neighbors neighbour neighbours partner partnered related relative rival same
    sibling similar spouse synonym teammate twin twinned"""
)
"""Words of relations that hold both ways."""

PLACES = _words(
    """area borough city continent country county district location municipality nation neighborhood
    neighbourhood place province region site state territory town venue village"""
)
TIMES = _words("date day month time year")
GROUPS = _words("band club company denomination group league organisation organization party team union")
BELONGING = _words("citizen element instance kind member part participant resident subclass type")
"""Nouns after which `of X` says what the tail is: `member of political party`."""

ROLES = _table(
    {
        "author writer": "{tail} wrote {head}",
        "screenwriter": "{tail} wrote the screenplay of {head}",
        "architect designer": "{tail} designed {head}",
        "actor actress cast star": "{tail} acted in {head}",
        "composer": "{tail} composed {head}",
        "creator": "{tail} created {head}",
        "developer": "{tail} developed {head}",
        "director": "{tail} directed {head}",
        "discoverer": "{tail} discovered {head}",
        "distributor": "{tail} distributed {head}",
        "editor": "{tail} edited {head}",
        "founder": "{tail} founded {head}",
        "illustrator": "{tail} illustrated {head}",
        "inventor": "{tail} invented {head}",
        "manufacturer maker": "{tail} made {head}",
        "operator": "{tail} operates {head}",
        "painter": "{tail} painted {head}",
        "performer singer": "{tail} performed {head}",
        "producer": "{tail} produced {head}",
        "publisher": "{tail} published {head}",
        "translator": "{tail} translated {head}",
        "winner": "{tail} won {head}",
    }
)
"""Nouns for whoever does something, and what they do."""

OFFICES = _words(
    """capital ceo cfo chair chairman chairperson coach cto governor leader manager mayor owner president"""
)
"""Nouns for a post that one holds at a time."""

SOLE = OFFICES | _words("father head husband mother wife")
"""Nouns that take `the`, as a thing has one at a time."""

BONDS = _words(
    "affiliation agreement alliance collaboration friendship partnership relation relationship rivalry"
)
"""Nouns for what one has *with* another."""

TRAITS = _words("condition disease effect feature ingredient nutrient role skill symptom")
"""Nouns for what one is said to *have*, often several at once."""

MANY = _words(
    """brother child customer daughter employee member parent part product sister son student subsidiary
    supplier"""
)
"""Nouns of which a thing often has several, so that they take `a`."""

UNCOUNTED = ("ss", "us", "is", "ics", "series", "species", "quarters", "sales", "earnings", "alias")
"""Endings of nouns that only look plural."""

INITIALISMS = _words("ceo cfo coo cto cpu gdp id isbn url")

THINGS = _words(
    """actor agent album animal artist athlete attraction author award book building coach company equipment
    event fans food game home item language loser movie music musician office organization person politician
    position product school sport sports stadium tournament trophy university"""
)
"""Common kinds of entity, which some graphs put at either end of a relation's name."""

PARTICLES = _words("also geopolitical national sub such synonym the")
"""Further words to look for in a name that has no spaces."""

IDIOMS = {
    "alumni of": "{head} studied at {tail}",
    "broader": "{tail} is broader than {head}",
    "cause of death": "{head} died of {tail}",
    "ethnic group": "{head} belongs to the ethnic group {tail}",
    "field of work": "{head} works in the field of {tail}",
    "made of": "{head} is made of {tail}",
    "movement": "{head} belongs to the movement {tail}",
    "narrower": "{tail} is narrower than {head}",
    "record label": "{head} recorded for the label {tail}",
    "same as": "{head} is the same as {tail}",
    "see also": "{head} is related to {tail}",
}
"""Names in the common vocabularies that grammar alone says badly."""

EVENTS = _table(
    {
        "birth": "was born",
        "death": "died",
        "burial resting": "was buried",
        "foundation founding formation inception establishment": "was founded",
        "creation": "was created",
        "construction": "was built",
        "discovery": "was discovered",
        "dissolution": "was dissolved",
        "filming": "was filmed",
        "graduation": "graduated",
        "incorporation": "was incorporated",
        "launch": "was launched",
        "manufacture production": "was made",
        "marriage wedding": "was married",
        "opening": "opened",
        "origin": "originated",
        "publication": "was published",
        "release": "was released",
        "residence": "lived",
        "retirement": "retired",
        "start": "started",
        "end": "ended",
        "headquarters headquarter hq": "is headquartered",
        "narrative story": "is set",
        "work": "worked",
    }
)
"""Nouns for what happens at a place or time, and the verb that says so."""

ONCE = _words("birth born death died burial buried foundation founding formation inception founded")
"""Words of events that happen to a thing once."""

HAVING = _table(
    {
        "award prize honor honour medal": "{head} received the award {tail}",
        "citizenship nationality": "{head} is from {tail}",
        "employer workplace": "{head} worked for {tail}",
        "team club": "{head} played for {tail}",
        "league": "{head} played in {tail}",
        "school university college education alma": "{head} studied at {tail}",
        "occupation profession job": "{head} is a {tail}",
        "instrument": "{head} plays {tail}",
        "residence hometown": "{head} lived in {tail}",
        "headquarters hq": "{head} is headquartered in {tail}",
        "spouse": "{head} married {tail}",
        "office": "{head} held office in {tail}",
        "position post": "{head} served as {tail}",
        "inception": "{head} was founded in {tail}",
        "war battle conflict": "{head} took part in {tail}",
        "work": "{tail} is a work by {head}",
        "type class category": "{head} is a {tail}",
    }
)
"""Nouns, and the usual way to say that one has such a thing."""

FILLERS = _words("main mater member name notable primary sports")
"""Words that add nothing to the noun beside them: `notable work` is said as `work` is."""

PRESENT = {
    "spoken": "speaks",
    "written": "wrote",
    "sung": "sang",
    "taken": "took",
    "given": "gave",
    "produced": "produces",
}
"""The active verb for a participle that follows its object, as in `languages spoken`."""

RELATED = (
    "born birth native birthplace hometown",
    "died death dies dead killed passed",
    "buried burial interred grave cemetery",
    "founded founder founding established formed incorporated started",
    "based headquartered headquarters offices",
    "married spouse wife husband wed wedding marriage",
    "child son daughter father mother parent",
    "sibling brother sister",
    "wrote written writer author novel book",
    "acted actor actress cast stars starring starred role",
    "subsidiary acquired acquisition acquires bought purchased owned owns",
    "employer employed employee worked joined hired",
    "educated studied graduated attended degree",
    "award prize received won winner laureate",
    "team played player signed traded drafted",
    "office president minister served elected",
    "lived residence resides moved settled",
    "revenue sales turnover",
    "height tall high elevation",
    "length long",
    "weight weighs mass",
    "population inhabitants residents",
    "price cost costs",
)
"""Words that tend to be used of the same kind of fact. They only help to find the sentence to read."""

STOP_WORDS = _words(
    """a an and are as at be by de der for from had has have he her his in is it its la of on or s she that
    the their they this to van von was were with"""
)
TITLES = _words(
    """after although as before but chairman coach dame director dr general governor however in king lady
    lord madame minister mme mr mrs ms president prof professor queen senator since sir the when while"""
)
"""Words that may stand capitalised before a surname without making it another person's."""

LEGAL_FORMS = _words(
    "ab ag as bv co company corp corporation gmbh inc incorporated limited llc ltd nv oy plc sa"
)
TRADES = _words(
    """communications enterprises entertainment group holdings industries international laboratories labs
    networks pharmaceuticals platforms software solutions systems technologies technology telecom"""
)
"""Words that end a company's name and are often left off."""

PREFIXES = _words("fort lake new saint san st")
"""Words that make another place of a place: `New York` is not `York`."""

REGIONS = PREFIXES | _words("central east eastern north northern south southern west western")

PARAPHRASES = _table(
    {
        "subsidiary": "{head} acquired {tail}",
        "starring stars": "{tail} is in the cast of {head}",
        "team club": "{head} joined {tail}",
        "headquarters hq": "{head} is based in {tail}",
        "employer": "{head} joined {tail}",
        "citizenship nationality": "{head} is a citizen of {tail}",
        "author writer performer": "{head} is a work by {tail}",
    }
)
"""Another way to state a relation that ends in one of these words, which a reader may not connect."""
