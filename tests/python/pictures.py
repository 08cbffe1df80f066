"""Made-up images for tests."""

import numpy as np


def picture(height, width, channels=3):
    """Waves with hard edges and some noise, so that both smoothing and clipping show."""
    random = np.random.default_rng([height, width, channels])
    rows, columns = np.mgrid[:height, :width]
    rates = random.uniform(-0.2, 0.2, (2, channels))
    waves = np.sin(rows[..., None] * rates[0] + columns[..., None] * rates[1])
    return (128 + 160 * waves + random.normal(0, 30, waves.shape)).clip(0, 255).astype(np.uint8)
