"""The JSON that the API takes and gives. FastAPI checks it, and describes it in OpenAPI."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from dae.scene import MOST_OBJECTS

MOST_MATCHES = 50
MOST_VIEWS = 1000

Pair = tuple[FiniteFloat, FiniteFloat]
Triple = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Matrix = tuple[Row, Row, Row, Row]


class Info(BaseModel):
    """What is served, and what may be opened."""

    id: str = Field(description="follows the folder that is served")
    name: str
    method: str
    models: int
    examples: list[str]
    cameras: list[str]
    max_request_bytes: int
    max_scan_bytes: int
    max_scan_files: int
    max_objects: int


class OpenFrame(BaseModel):
    """A scan that the server now holds. Its size, `up` and `camera_height` are its first view's."""

    id: str
    name: str
    kind: Literal["example", "frame", "cloud", "walk"]
    camera_file: str | None = Field(description="the one that was found among the files")
    viewpoints: list[Triple] = Field(description="where each view's camera stands in the scene")
    width: int
    height: int
    up: Triple = Field(description="in camera coordinates")
    camera_height: float
    warnings: list[str] = Field(description="what was assumed or looked unusual")


class Cloud(BaseModel):
    """An even sample of a scan's readings."""

    points: list[float] = Field(description="x, y, z of each in turn, in scene coordinates")
    greys: list[int]


class Filter(BaseModel):
    """Which models are considered."""

    model_config = ConfigDict(extra="forbid")

    where: dict[str, str | list[str]] = Field(default={}, description="values, by column")


class Search(Filter):
    """How many of them are wanted."""

    top: int = Field(default=8, ge=1, le=MOST_MATCHES)


class Prompt(Search):
    """One object, in pixels of a view: clicks on it, a box around it, or both."""

    view: int = 0
    clicks: list[Pair] = []
    excluded: list[Pair] = []
    box: Row | None = None
    mask: str | None = Field(default=None, description="an earlier answer's, to be corrected")


class Sighting(BaseModel):
    """An object in one view."""

    view: int
    mask: str = Field(description="a 1-bit PNG of the frame's size, as a data URL")


class Outline(Search):
    """An object that was cut out or found before."""

    masks: list[Sighting] = Field(min_length=1, max_length=MOST_VIEWS)


class Choice(BaseModel):
    """The part of a match that a scene needs. A whole match will do."""

    model: str
    transform: Matrix = Field(description="from the mesh file's coordinates to the scan's")
    score: FiniteFloat
    fit_error_cm: FiniteFloat
    poor_fit: bool
    confidence: float = Field(default=0, ge=0, le=1, description="that the match is right")


class PlacedMatch(Choice):
    """A posed model, and where it stands in the scene."""

    label: str
    columns: dict[str, str] = Field(description="its cells in the catalogue's table")
    scene_transform: Matrix = Field(description="from the mesh file's coordinates to the scene's")
    position: Triple = Field(description="of the middle of its base")
    yaw_degrees: float = Field(description="about y, anticlockwise from above")
    axes: list[Triple] = Field(description="where the x, y and z of its `Shape` lead in the scene")
    size: float = Field(description="its diagonal in metres")
    dimensions: Triple = Field(description="width, height and depth in metres")


class Placement(PlacedMatch):
    """One model of a scene."""

    object: int
    node: str


class Found(BaseModel):
    """An object, and its matches, best first."""

    matches: list[PlacedMatch]
    probabilities: dict[str, float]
    masks: list[Sighting] = Field(description="the best view first")
    object_points: list[int] = Field(description="which of the scan's points lie on the object")


class Answer(Found):
    """The object that a prompt cut out."""

    mask: str = Field(description="that of the prompt's view")


class Furnishing(BaseModel):
    """The matches to put in a scene."""

    matches: list[Choice] = Field(min_length=1, max_length=MOST_OBJECTS)
    points: bool = Field(default=False, description="whether a GLB file also holds the scan")


class Shape(BaseModel):
    """A model with y up and a diagonal of 1, standing on the origin."""

    vertices: list[float] = Field(description="x, y, z of each in turn")
    faces: list[int] = Field(description="three vertex numbers for each triangle")
