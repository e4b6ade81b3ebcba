"""The JSON that the API takes and gives. FastAPI checks it, and describes it in OpenAPI."""

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from dae.scene import MOST_OBJECTS

MOST_MATCHES = 50

Pair = tuple[FiniteFloat, FiniteFloat]
Triple = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Matrix = tuple[Row, Row, Row, Row]


class Info(BaseModel):
    """What is served, and what may be opened."""

    name: str
    method: str
    models: int
    examples: list[str]
    cameras: list[str]
    max_request_bytes: int


class OpenFrame(BaseModel):
    """A frame that the server now holds."""

    id: str
    width: int
    height: int
    up: Triple = Field(description="in camera coordinates")
    camera_height: float
    warnings: list[str] = Field(description="what was assumed or looked unusual")


class Cloud(BaseModel):
    """An even sample of a frame's readings."""

    points: list[float] = Field(description="x, y, z of each in turn, in scene coordinates")
    greys: list[int]


class Prompt(BaseModel):
    """One object, in pixels of the frame: clicks on it, a box around it, or both."""

    model_config = ConfigDict(extra="forbid")

    clicks: list[Pair] = []
    excluded: list[Pair] = []
    box: Row | None = None
    top: int = Field(default=8, ge=1, le=MOST_MATCHES)


class Choice(BaseModel):
    """The part of a match that a scene needs. A whole match will do."""

    model: str
    transform: Matrix = Field(description="from the mesh file's coordinates to the camera's")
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


class Answer(BaseModel):
    """The object that was cut out, and its matches, best first."""

    matches: list[PlacedMatch]
    probabilities: dict[str, float]
    mask: str = Field(description="a 1-bit PNG of the frame's size, as a data URL")
    object_points: list[int] = Field(description="which of the frame's points lie on the object")


class Furnishing(BaseModel):
    """The matches to put in a scene."""

    matches: list[Choice] = Field(min_length=1, max_length=MOST_OBJECTS)
    points: bool = Field(default=False, description="whether a GLB file also holds the scan")


class Shape(BaseModel):
    """A model with y up and a diagonal of 1, standing on the origin."""

    vertices: list[float] = Field(description="x, y, z of each in turn")
    faces: list[int] = Field(description="three vertex numbers for each triangle")
