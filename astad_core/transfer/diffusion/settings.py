"""What a run does. The method's defaults are those of the paper's authors."""

from dataclasses import dataclass

from .adain import GAMMA

THRESHOLDS = ("median_mad", "median_mad_exact", "mean_std")
CONTRAST = 1.67


@dataclass(frozen=True)
class Voting:
    """Eq. 3-5. A layer abstains where its best cosine is below `min_similarity`."""

    min_similarity: float = 0.5


@dataclass(frozen=True)
class AttentionFilter:
    """Eq. 6-13. `spreads` is λ: how many MADs (or standard deviations) τ lies above the centre."""

    spreads: float = 2.0
    threshold: str = "median_mad"


@dataclass(frozen=True)
class HybridAdain:
    """Eq. 14-17. `gamma` sets how sharply a class that is scarce in the reference is held back."""

    gamma: float = GAMMA


@dataclass(frozen=True)
class Parts:
    """The three parts of Stage II. `None` is that part's ablation: the prior alone, no filter, global AdaIN."""

    voting: Voting | None = Voting()
    attention_filter: AttentionFilter | None = AttentionFilter()
    adain: HybridAdain | None = HybridAdain()
