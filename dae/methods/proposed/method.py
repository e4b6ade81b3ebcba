"""The presets. docs/reproduction.md says what was chosen, and on what evidence."""

from dae.methods.proposed.classwise import Classwise, ClasswiseSettings
from dae.methods.proposed.heads import Joint, JointSettings, TwoCode, TwoCodeSettings

PRESETS = {
    "classwise": (Classwise, ClasswiseSettings()),
    "twocode": (TwoCode, TwoCodeSettings()),
    "joint": (Joint, JointSettings()),
}
