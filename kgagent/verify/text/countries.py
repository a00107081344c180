"""The other words by which English refers to a country or continent: short names and adjectives."""

import re

_SAME = [
    ["United States", "United States of America", "US", "USA", "America"],
    ["United Kingdom", "UK", "Britain", "Great Britain"],
    ["Soviet Union", "USSR"],
    ["China", "People's Republic of China"],
    ["Netherlands", "Holland", "Kingdom of the Netherlands"],
    ["Czech Republic", "Czechia"],
    ["United Arab Emirates", "UAE"],
    ["European Union", "EU"],
    ["United Nations", "UN"],
]
_IRREGULAR = {
    "afghanistan": ["Afghan"],
    "argentina": ["Argentine", "Argentinian", "Argentinean"],
    "congo": ["Congolese"],
    "cyprus": ["Cypriot"],
    "czech republic": ["Czech"],
    "denmark": ["Danish"],
    "england": ["English"],
    "finland": ["Finnish"],
    "france": ["French"],
    "greece": ["Greek"],
    "ireland": ["Irish"],
    "netherlands": ["Dutch"],
    "norway": ["Norwegian"],
    "peru": ["Peruvian"],
    "philippines": ["Filipino", "Philippine"],
    "poland": ["Polish"],
    "panama": ["Panamanian"],
    "portugal": ["Portuguese"],
    "saudi arabia": ["Saudi"],
    "scotland": ["Scottish"],
    "slovakia": ["Slovak", "Slovakian"],
    "soviet union": ["Soviet"],
    "spain": ["Spanish"],
    "sweden": ["Swedish"],
    "switzerland": ["Swiss"],
    "thailand": ["Thai"],
    "united kingdom": ["British", "English", "Scottish", "Welsh"],
    "united states": ["American"],
    "wales": ["Welsh"],
}
_COUNTRIES = re.split(
    r",\s+",
    """Afghanistan, Albania, Algeria, Angola, Argentina, Armenia, Australia, Austria, Azerbaijan, Bahrain,
    Bangladesh, Belarus, Belgium, Bhutan, Bolivia, Bosnia, Brazil, Bulgaria, Burma, Cambodia, Cameroon,
    Canada, Chad, Chile, China, Colombia, Congo, Costa Rica, Croatia, Cuba, Cyprus, Czech Republic, Denmark,
    Ecuador, Egypt, England, Eritrea, Estonia, Ethiopia, Fiji, Finland, France, Gabon, Germany, Ghana,
    Greece, Guatemala, Guyana, Haiti, Honduras, Hungary, Iceland, India, Indonesia, Iran, Iraq, Ireland,
    Israel, Italy, Jamaica, Japan, Jordan, Kazakhstan, Kenya, Korea, Kuwait, Laos, Latvia, Lebanon, Liberia,
    Libya, Lithuania, Luxembourg, Macedonia, Madagascar, Malawi, Malaysia, Mali, Malta, Mexico, Moldova,
    Mongolia, Montenegro, Morocco, Mozambique, Myanmar, Namibia, Nepal, Netherlands, New Zealand, Nicaragua,
    Nigeria, North Korea, Norway, Oman, Pakistan, Palestine, Panama, Paraguay, Peru, Philippines, Poland,
    Portugal, Qatar, Romania, Russia, Rwanda, Saudi Arabia, Scotland, Senegal, Serbia, Singapore, Slovakia,
    Slovenia, Somalia, South Africa, South Korea, Soviet Union, Spain, Sri Lanka, Sudan, Sweden,
    Switzerland, Syria, Taiwan, Tanzania, Thailand, Tunisia, Turkey, Uganda, Ukraine, United Arab Emirates,
    Uruguay, Uzbekistan, Venezuela, Vietnam, Wales, Yemen, Yugoslavia, Zambia, Zimbabwe, United Kingdom,
    United States""",
)
_GROUPS = {" ".join(re.findall(r"\w+", name.lower())): group for group in _SAME for name in group}


def same_names(name: str) -> list[str]:
    """Return all the names of a country that has several, given one in folded words."""
    return _GROUPS.get(name) or _GROUPS.get(name.replace(" ", ""), [])


def adjectives(name: str) -> list[str]:
    """Return what the adjective of a place would be: `italian` is among those of `italy`."""
    name = next(iter(same_names(name)), name).lower()
    if name in _IRREGULAR:
        return _IRREGULAR[name]
    if len(name) < 4 or name.count(" ") > 1 or not name.isascii():
        return []
    stem = re.sub("(um|on|ey|[aeoy])$", "", name)
    regular = [name + ending for ending in ("n", "an", "ian", "i", "ese", "ic")]
    cut = [stem + ending for ending in ("an", "ian", "ese", "ish")]
    return regular + cut + ([stem] if name.endswith("any") else [])


def _by_word() -> dict[str, str]:
    found: dict[str, str] = {}
    for name in _COUNTRIES:
        for word in (name, *same_names(name.lower()), *adjectives(name.lower())):
            found.setdefault(" ".join(re.findall(r"\w+", word.lower())), name)
    return found


_BY_WORD = _by_word()


def country(name: str) -> str | None:
    """Return `Poland` for `Poland` or `Polish`, and None for what is no well-known country."""
    return _BY_WORD.get(" ".join(re.findall(r"\w+", name.lower().replace(".", ""))).removeprefix("the "))


def is_adjective(name: str) -> bool:
    return bool(place := country(name)) and name.lower() in map(str.lower, adjectives(str(place).lower()))
