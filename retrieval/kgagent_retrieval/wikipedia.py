"""Search of Wikipedia or any MediaWiki, after https://www.mediawiki.org/wiki/API:Etiquette."""

import re
import threading
from typing import Any

import httpx2
import orjson

from kgagent_retrieval.documents import Document
from kgagent_retrieval.errors import RetrievalError, SourceError
from kgagent_retrieval.fetching import Fetcher, Reply
from kgagent_retrieval.links import is_web

_LONGEST_QUERY = 300
_MOST_PAGES = 10


class Wikipedia:
    """Makes one request at a time, and waits when the wiki says that it lags or is busy.

    Args:
        endpoint: A Wikipedia's language code, such as `en`, or the URL of a wiki's `api.php`.
    """

    def __init__(self, endpoint: str, fetcher: Fetcher) -> None:
        if not is_web(endpoint) and not re.fullmatch(r"[a-z]{2,3}(-[a-z]+)*|simple", endpoint):
            raise RetrievalError(
                f"Setting wikipedia={endpoint!r}: give a language, such as en, or an API's URL."
            )
        self.endpoint = endpoint if is_web(endpoint) else f"https://{endpoint}.wikipedia.org/w/api.php"
        self._fetcher = fetcher
        self._lock = threading.Lock()

    def search(self, query: str, limit: int) -> list[str]:
        """Return the URLs of the best articles that hold all the words."""
        # The search has operators, such as `intitle:`, `-word` and `OR`. Plain lower-case words are none.
        words = " ".join(re.sub(r"[!-&(-/:-@\[-`{-~]", " ", query).lower().split())[:_LONGEST_QUERY]
        if not words:
            return []
        request = {
            "action": "query",
            "generator": "search",
            "gsrsearch": words,
            "gsrwhat": "text",
            "gsrnamespace": 0,
            "gsrlimit": limit,
            "prop": "info",
            "inprop": "url",
            "format": "json",
            "formatversion": 2,
            "maxlag": 5,
        }
        ranks: dict[str, int] = {}
        more: dict[str, Any] = {}
        for _ in range(_MOST_PAGES):
            answer = self._call(request | more)
            pages = answer.get("query", {}).get("pages", [])
            # A generator's pages come in no order; `index` is the rank.
            ranks |= {page["fullurl"]: page["index"] for page in pages if {"fullurl", "index"} <= page.keys()}
            more = answer.get("continue", {})
            if not more or len(ranks) >= limit:
                break
        return sorted(ranks, key=ranks.__getitem__)[:limit]

    def document(self, url: str) -> Document:
        """Fetch an article as readers see it. The API's plain extracts would drop infoboxes and tables."""
        with self._lock:
            return self._fetcher.document(url)

    def _call(self, parameters: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            reply = self._fetcher.get(f"{self.endpoint}?{httpx2.QueryParams(parameters)}", busy=self._is_busy)
        answer = self._answer(reply)
        if error := answer.get("error"):
            raise SourceError(f"{self.endpoint}: refused the search ({error.get('info')}).")
        return answer

    def _is_busy(self, reply: Reply) -> bool:
        """The API reports its errors with status 200."""
        error = self._answer(reply).get("error", {}) if reply.status == 200 else {}
        return error.get("code") in ("maxlag", "ratelimited")

    def _answer(self, reply: Reply) -> dict[str, Any]:
        try:
            answer = orjson.loads(reply.body)
        except orjson.JSONDecodeError:
            answer = None
        if not isinstance(answer, dict) or not isinstance(answer.get("error", {}), dict):
            raise SourceError(f"{self.endpoint}: not a MediaWiki API. Give the URL of the wiki's api.php.")
        return answer
