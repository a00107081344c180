import contextvars
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx2
import pytest

from kgagent.server import running
from kgagent.server.guard import Access


@contextmanager
def serving(agent, access):
    """Run the real server on a free loopback port, and yield a client of it."""
    server = running.server(agent, access)
    with running.listening("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=contextvars.Context().run, args=(server.run, [listener]))
        url = running.address(listener)
        thread.start()
        try:
            while not server.started:
                assert thread.is_alive()
                time.sleep(0.01)
            with httpx2.Client(base_url=url, timeout=200, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve(agent):
    with ExitStack() as stack:
        yield lambda **terms: stack.enter_context(serving(agent, Access(**terms)))


@pytest.fixture
def client(serve):
    return serve()
