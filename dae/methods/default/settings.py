"""The default method's settings."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from dae.methods.autoencoder import NetworkSettings
from dae.methods.default import grids
from dae.methods.default.staging import check_stance
from dae.methods.settings import Amount, Batch, Count, PartShare, Range, Share, Steps
from retrieval import METRICS


@dataclass(frozen=True)
class DefaultSettings(NetworkSettings):
    """These were chosen on validation rooms."""

    arch: str = "256-64/128"
    reads: Literal["code"] = "code"
    alpha: Amount = 0.003
    dropout: PartShare = 0.2
    smoothing: Share = 0.1
    epsilon: Annotated[float, Range(1e-30, 1)] = 1e-7
    steps: Steps = 2000
    batch: Batch = 128
    metric: Annotated[str, METRICS] = "dot"
    enough: Share = 0.9
    views: Count = 96  # training views of each mesh
    copies: Count = 24  # augmented copies of each real scan
    real_share: Share = 0.6  # of each batch
    balance: Share = 0.5  # 0 draws classes as often as they come, and 1 draws them equally
    augment: bool = True
    sizes: dict[str, list[float]] = field(default_factory=dict)  # a class's diagonal and elevation
    without: list[str] = field(default_factory=list)  # groups of grids to leave blank

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(group, str) and group in grids.GROUPS for group in self.without):
            raise ValueError(f"without takes groups of grids: {', '.join(grids.GROUPS)}")
        for label, stance in self.sizes.items():
            check_stance(label, stance)
