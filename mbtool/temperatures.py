"""The prior over a task's temperature, as a factor on its logits."""

import numpy as np

FOLDS = 5  # of the support set, whose answers give the posterior
LOG_FACTORS = np.linspace(-3, 1.5, 37)
# Heavy-tailed: a few images keep near the method's own temperature, and many can overrule it.
LOG_PRIOR = -2 * np.log1p((LOG_FACTORS / 0.2) ** 2 / 3)
