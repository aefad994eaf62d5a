"""The page of a live ramp, and the same for programs."""

from typing import Any, Literal

from litestar import Response, get
from litestar.di import NamedDependency
from litestar.params import FromQuery

from shadow.errors import InputError
from shadow.reports.ramp import ramp_document, render_ramp
from shadow.services.ramp import NOT_SET
from shadow.web.api import MEDIA, REPORT_POLICY
from shadow.web.cache import QueryCache
from shadow.web.database import Database
from shadow.web.guard import AnyRequest
from shadow.web.layout import page
from shadow.web.queries import RampQuery


@get("/ramp", sync_to_thread=True)
def ramp(database: NamedDependency[Database], cache: NamedDependency[QueryCache], request: AnyRequest) -> Response[Any]:
    result = cache.fresh(RampQuery())
    document = ramp_document(result) if result else None
    return page(request, "ramp.html", "Live ramp", document=document, traffic=database.traffic())


@get("/api/ramp", sync_to_thread=True)
def ramp_data(
    cache: NamedDependency[QueryCache], format: FromQuery[Literal["json", "html", "markdown", "text"]] = "json"
) -> Response[bytes]:
    """What `shadow ramp` gives, on the data as it is now."""
    if (result := cache.fresh(RampQuery())) is None:
        raise InputError(NOT_SET)
    content = render_ramp(result, format).encode()
    return Response(content, media_type=MEDIA.get(format, "text/plain"), headers=REPORT_POLICY)
