"""The default method's settings."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from dae.methods.autoencoder import NetworkSettings
from dae.methods.default.encoding import grids
from dae.methods.default.sizes import check_stance
from dae.methods.settings import Amount, Count, PartShare, Range, Share, Steps
from retrieval import METRICS


@dataclass(frozen=True)
class DefaultSettings(NetworkSettings):
    """These were chosen on validation rooms, and on simulated scans of meshes kept for that."""

    arch: str = "256-128/64"
    reads: Literal["code"] = "code"
    alpha: Amount = 0.0005
    beta: Amount = 1.5
    dropout: PartShare = 0.1
    smoothing: Share = 0.1
    epsilon: Annotated[float, Range(1e-30, 1)] = 1e-7
    decay: Amount = 2e-3
    steps: Steps = 3000
    batch: Annotated[int, Range(4, 4096)] = 384
    metric: Annotated[str, METRICS] = "dot"
    enough: Share = 0.9
    contrast: Amount = 1.5  # the weight of the contrastive loss
    temperature: Annotated[float, Range(0.03, 10)] = 0.08
    shape_weight: Amount = 1.0  # of the shapes' cosine in a descriptor, against the class's hint
    views: Count = 96  # training views of each mesh
    copies: Count = 24  # augmented copies of each real scan
    cut_share: PartShare = 1 / 3  # of each batch is automatic cuts. At 0, objects need prompts
    real_share: Share = 0.45  # of the rest
    balance: Share = 0.5  # 0 draws classes as often as they come, and 1 draws them equally
    augment: bool = True
    sizes: dict[str, list[float]] = field(default_factory=dict)  # a class's diagonal and elevation
    without: list[str] = field(default_factory=list)  # groups of grids to leave blank

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(group, str) and group in grids.groups for group in self.without):
            raise ValueError(f"without takes groups of grids: {', '.join(grids.groups)}")
        for label, stance in self.sizes.items():
            check_stance(label, stance)

    @property
    def cuts(self) -> int:
        """How many automatic cuts a batch ends with."""
        return int(self.cut_share * self.batch)

    @property
    def pairs(self) -> int:
        """How many rough views a batch has, each with its clean one. Real scans fill the rest."""
        return round((1 - self.real_share) * (self.batch - self.cuts)) // 2
