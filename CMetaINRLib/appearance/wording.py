"""What differed between the prior and the scan, in a clinician's words."""

import numpy as np

from .model import Appearance

CLEAR = 0.1  # a fall in the contrast curve, as a share of its greatest value


def differences(appearance: Appearance) -> list[str]:
    """Return one sentence for each part of the appearance that was believed."""
    sizes, belief, sentences = appearance.sizes, appearance.belief, []
    if belief.contrast and appearance.tissue is not None:
        curve = appearance.tissue.curve.cpu().numpy()
        falls = (np.maximum.accumulate(curve) - curve).max() > CLEAR * abs(curve).max()
        sentences.append(
            f"Contrast and shading differ, by {sizes.contrast:.0%} of the signal."
            + " Some tissue that was the brighter is now the darker, as with fat suppression." * bool(falls)
        )
    if belief.phase:
        turn = np.degrees(2 * np.arcsin(min(sizes.phase / 2, 1)))
        sentences.append(f"The phase differs, by about {turn:.0f} degrees, as fat and an uneven field make it.")
    if belief.background:
        sentences.append(
            f"The scan shows anatomy beyond the edges of its prior, with {sizes.background:.0%} of its signal."
        )
    if appearance.maps is not None:
        sentences.append("The coils' sensitivities were fitted, with any smooth phase and shading.")
    return sentences or ["In appearance, only the overall gain differs."]
