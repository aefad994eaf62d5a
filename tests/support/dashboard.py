"""A project's server, in this process."""

import re
from contextlib import contextmanager
from html import unescape

from litestar.testing import TestClient

from shadow.store.database import open_database
from shadow.web.access import access_for
from shadow.web.app import application
from shadow.web.cache import QueryCache
from shadow.web.database import Database
from shadow.web.layout import MENU

PAGES = (*MENU, "/sign-in")


def words(answer):
    """Give a page's text, with single spaces."""
    return " ".join(unescape(re.sub("<[^>]*>", " ", re.sub("</?(time|code|b)>", "", answer.text))).split())


@contextmanager
def dashboard(project):
    """Give a client with no token. Its `token` has the header for one."""
    settings = project.settings
    access, database = access_for(settings), Database(settings)
    app = application(database, QueryCache(database), access)
    with open_database(settings) as database.opened, TestClient(app, "http://127.0.0.1") as client:
        client.follow_redirects = False
        client.secret = access.secret.get_secret_value()
        client.token = {"authorization": f"Bearer {client.secret}"}
        yield client
