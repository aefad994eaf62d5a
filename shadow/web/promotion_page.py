"""Serves the record of a promotion, as it was stored."""

from typing import Literal

from litestar import Response, get
from litestar.di import NamedDependency
from litestar.exceptions import NotFoundException
from litestar.params import FromPath, FromQuery

from shadow.errors import InputError
from shadow.services.promote import promotion_record
from shadow.web.api import MEDIA, REPORT_POLICY
from shadow.web.database import Database


@get("/promotions/{number:int}", sync_to_thread=True)
def promotion(
    database: NamedDependency[Database],
    number: FromPath[int],
    format: FromQuery[Literal["html", "markdown", "json", "text"]] = "html",
) -> Response[bytes]:
    with database.connection() as connection:
        try:
            record = promotion_record(connection, number, format)
        except InputError as error:
            raise NotFoundException(str(error)) from None
    return Response(record.encode(), media_type=MEDIA.get(format, "text/plain"), headers=REPORT_POLICY)


ROUTES = (promotion,)
