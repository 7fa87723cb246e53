"""Estimate the orientation of a leaf.

The symmetry and elongation of the mask give the axis, and the vein directions distinguish base from tip. Neither is
reliable for a round, lobed leaf, so its mask is also correlated with a fitted template.
"""

import cv2
import numpy as np

VEIN_IMAGE_SIZE = 160  # longer side of the image in which vein directions are measured
CANDIDATE_ANGLES = np.arange(720) * np.pi / 360
RING_COUNT, HARMONIC_COUNT = 8, 4
TEMPLATE_ELONGATION_RANGE = (0.2, 0.3)  # over which the template's weight falls to 0
# By harmonic and ring. Fitted by benchmarks/fit_orientation.py.
TEMPLATE = np.array(
    [
        [0.01, 0.03, 0.03, 0.4, 0.53, -0.85, -0.47, 0.81],
        [0.14, -0.03, 0.24, -0.3, 0.27, -0.8, -0.05, 0.75],
        [0.07, -0.13, 0.59, 0.5, -0.86, 1.36, 0.34, -0.77],
        [-0.06, 0.08, -0.05, -0.48, -0.66, 1.02, -0.1, -0.27],
    ]
)


def estimate_rotation_degrees(image: np.ndarray, mask: np.ndarray) -> float:
    """Return the rotation of the RGB `image` that puts the leaf's base at the top. `mask` may have any resolution."""
    scores = compute_geometric_scores(image, mask) + compute_template_features(mask) @ TEMPLATE.ravel()
    return float(np.degrees(CANDIDATE_ANGLES[scores.argmax()]) - 90)


def compute_template_features(mask: np.ndarray) -> np.ndarray:
    """Return the (angles, harmonics * rings) cosine coefficients of the mask, about each candidate tip direction.

    They fade with elongation, which determines the axis by itself.
    """
    moments = cv2.moments(mask, binaryImage=True)
    polar = _warp_to_polar(mask, moments, 1.3 * np.sqrt(moments["m00"] / np.pi))
    rings = polar.reshape(len(polar), RING_COUNT, -1).mean(axis=2)
    spectrum = np.fft.rfft(rings, axis=0, norm="forward")[1 : HARMONIC_COUNT + 1]
    phases = np.exp(1j * np.outer(CANDIDATE_ANGLES, np.arange(1, HARMONIC_COUNT + 1)))
    features = (phases[:, :, None] * spectrum).real.reshape(len(phases), -1)
    return features * np.interp(abs(_compute_elongation(moments)), TEMPLATE_ELONGATION_RANGE, (1, 0))


def compute_geometric_scores(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return a score for each of CANDIDATE_ANGLES as the tip direction, from symmetry, elongation and veins."""
    moments = cv2.moments(mask, binaryImage=True)
    polar = _warp_to_polar(mask, moments, 0.75 * max(mask.shape))
    radius, directions = np.arange(48), np.exp(1j * CANDIDATE_ANGLES)
    # The circular autoconvolution of a shape peaks at twice the angle of its axis of symmetry.
    symmetry = np.fft.irfft((np.fft.rfft(polar, axis=0) ** 2 * radius).sum(axis=1), 360) / (polar * radius).sum()
    elongation = _compute_elongation(moments)
    radial_moment = (polar * radius**4).sum(axis=1)
    # The farthest protrusion is assumed to be the petiole. This term dominates only if no veins are visible.
    petiole_direction = radial_moment @ directions[::2] / (radial_moment.sum() + 1e-9)
    tip_direction = 5 * _estimate_vein_direction(image, mask) - 0.03 * petiole_direction
    alignment = 0.6 * abs(elongation) ** 2 * elongation / directions**2 + tip_direction / directions
    return np.tile(symmetry, 2) + alignment.real


def _warp_to_polar(mask: np.ndarray, moments: dict[str, float], max_radius: float) -> np.ndarray:
    """Return the (360 angles, 48 radii) coverage about the centroid, from 0 to 1."""
    centroid = (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"])
    flags = cv2.WARP_POLAR_LINEAR | cv2.WARP_FILL_OUTLIERS | cv2.INTER_LINEAR
    return cv2.warpPolar(mask, (48, 360), centroid, max_radius, flags) / 255


def _compute_elongation(moments: dict[str, float]) -> complex:
    """Return a number whose magnitude is from 0 (round) to 1, and whose argument is twice the long axis's angle."""
    return complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"]) / (moments["mu20"] + moments["mu02"] + 1e-9)


def _estimate_vein_direction(image: np.ndarray, mask: np.ndarray) -> complex:
    """Return the base-to-tip direction as x + iy, with a magnitude that grows with the coherence of the veins.

    Veins that radiated from the centroid would be parallel to its radii. They radiate from the base, so their angle
    to the radii has opposite signs on the two sides of the midrib.
    """
    size = [max(1, round(VEIN_IMAGE_SIZE * length / max(mask.shape))) for length in mask.shape[::-1]]
    gray = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    is_blade = cv2.erode(cv2.resize(mask, size), np.ones((7, 7), np.uint8), borderValue=0) > 240
    rows, columns = np.nonzero(is_blade)
    if not len(rows):
        return 0
    log_intensity = cv2.log(gray + np.float32(10))
    dx, dy = (cv2.Sobel(log_intensity, -1, *order) * is_blade for order in ((1, 0), (0, 1)))
    structure_tensor_terms = (dy * dy - dx * dx, -2 * dx * dy, dx * dx + dy * dy)
    real, imaginary, energy = (cv2.blur(term, (7, 7))[is_blade] for term in structure_tensor_terms)
    orientations = (real + 1j * imaginary) / (energy + 1e-4)  # double-angle representation
    radii = (columns - columns.mean() + 1j * (rows - rows.mean())).astype(np.complex64)
    radii /= abs(radii) + 1e-6
    radial_deviation = (orientations * abs(orientations) * radii.conj() ** 2).imag
    return complex(1j * (radial_deviation @ radii)) / (size[0] * size[1] * cv2.mean(mask)[0] / 255)
