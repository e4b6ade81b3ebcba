"""The API's routes. Each is a plain function, which FastAPI runs on a thread of its pool."""

from fastapi import APIRouter

from dae.data.survey import Survey
from dae.index import Index
from dae.web import messages
from dae.web.routes import catalogue, objects, scans
from dae.web.store import EXAMPLES, Place, example

router = APIRouter(prefix="/api")
for part in catalogue, scans, objects:
    router.include_router(part.router)


def warm_up(index: Index) -> None:
    """Load or compile every kernel that a click needs, and read the likeliest models' shapes."""
    place = Place(Survey.of_frame(example(EXAMPLES[0])))
    scans.picture(place)
    objects.query(index, place, messages.Prompt(box=(200, 150, 600, 450)))
    catalogue.thumbnail(index.model(index.names[0]))
