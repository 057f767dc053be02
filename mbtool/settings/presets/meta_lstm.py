"""The meta-learner LSTM's settings and presets."""

from dataclasses import dataclass, replace

from mbtool.settings.presets.baselines import MAML
from mbtool.settings.presets.shared import PAPER, for_classes, with_own
from mbtool.settings.sections import OwnSettings, Width


@dataclass(frozen=True)
class MetaLstmSettings(OwnSettings, section="meta_lstm"):
    hidden: Width = 20  # the width of the LSTM


assert PAPER.inner
META_LSTM = for_classes(
    paper=with_own(PAPER, MetaLstmSettings(), inner=replace(PAPER.inner, steps=8)),
    tuned=with_own(MAML["images"]["tuned"], MetaLstmSettings(hidden=8)),
)
