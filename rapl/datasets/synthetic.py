"""Synthetic leaves from a seeded generator: cultivars that differ subtly in lobes, teeth and veins."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..preprocessing.image_io import downscale_image

_CANVAS_SIZE = 768  # leaves are rasterized at this size, then downscaled by 2


@dataclass(frozen=True)
class SyntheticCultivar:
    vein_angle: float  # radians between adjacent primary veins
    upper_lobe_length: float  # of the upper lateral lobes, as a fraction of the central lobe's length
    lower_lobe_length: float  # of the lower lateral lobes, in the same unit
    sinus_depth: float
    sinus_exponent: float  # higher values give narrower sinuses and broader lobes
    tooth_count: int  # along the whole margin
    tooth_height: float
    secondary_vein_count: int  # pairs along the midrib
    vein_width: float
    rugosity: float  # amplitude of the blade's surface texture
    hue: float  # 0 is blue-green, 1 yellow-green


_MIN_TRAITS = np.array([0.72, 0.72, 0.52, 0.04, 0.8, 26, 0.025, 4, 0.7, 0.02, 0.3])
_MAX_TRAITS = np.array([0.98, 0.95, 0.78, 0.42, 2.2, 78, 0.085, 9, 1.6, 0.10, 0.7])


def generate_cultivars(count: int, seed: int) -> list[SyntheticCultivar]:
    """Return `count` cultivars whose traits are a Latin hypercube sample of the range of one species."""
    rng = np.random.default_rng(seed)
    quantiles = np.stack([rng.permutation(count) + 0.5 for _ in _MIN_TRAITS], axis=1) / count
    traits = _MIN_TRAITS + (0.2 + 0.6 * quantiles) * (_MAX_TRAITS - _MIN_TRAITS)
    return [
        SyntheticCultivar(a, b, c, d, e, round(f), g, round(h), i, j, k) for a, b, c, d, e, f, g, h, i, j, k in traits
    ]


def draw_leaf(cultivar: SyntheticCultivar, rng: np.random.Generator) -> np.ndarray:
    """Return a random leaf of `cultivar` on a paper background, as a (384, 384, 3) RGB image."""
    angles = cultivar.vein_angle * np.arange(-3, 4) * np.array([0.9, 1, 1, 1, 1, 1, 0.9]) + rng.normal(0, 0.025, 7)
    lateral_lengths = [cultivar.upper_lobe_length, cultivar.lower_lobe_length, 0.72 * cultivar.lower_lobe_length]
    lengths = np.array([*reversed(lateral_lengths), 1, *lateral_lengths])
    lengths *= rng.normal(1, 0.025, 7)
    rotation, scale = rng.uniform(-0.5, 0.5), _CANVAS_SIZE * rng.uniform(0.41, 0.47)
    origin = _CANVAS_SIZE / 2 + 0.14 * scale * np.array([np.sin(rotation), np.cos(rotation)])

    def to_canvas_points(angle: np.ndarray, radius: np.ndarray) -> np.ndarray:
        points = origin - scale * np.stack(
            [radius * np.sin(angle + rotation), radius * np.cos(angle + rotation)], axis=-1
        )
        return points.round().astype(np.int32)

    blade = np.zeros((_CANVAS_SIZE, _CANVAS_SIZE), np.uint8)
    cv2.fillPoly(blade, [to_canvas_points(*_generate_margin(cultivar, angles, lengths, rng))], 255, cv2.LINE_AA)
    veins = np.zeros_like(blade)
    for angle, radius, width in _generate_veins(cultivar, angles, lengths, rng):
        points = to_canvas_points(angle, radius)
        for step in range(len(points) - 1):
            thickness = max(1, round(width * cultivar.vein_width * (1 - step / len(points))))
            cv2.line(veins, points[step], points[step + 1], 110 + 24 * min(thickness, 6), thickness, cv2.LINE_AA)
    petiole = to_canvas_points(np.pi + np.linspace(0, rng.normal(0, 0.12), 8), np.linspace(0, 0.62, 8))
    for layer in (blade, veins):
        cv2.polylines(layer, [petiole], False, 255, 7, cv2.LINE_AA)
    blade_alpha, vein_alpha = (downscale_image(layer, _CANVAS_SIZE // 2) / 255 for layer in (blade, veins))
    return _render_leaf(cultivar, blade_alpha, vein_alpha, rng)


def _generate_margin(
    cultivar: SyntheticCultivar, angles: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    margin_angles = np.linspace(-3.05, 3.05, 2400)
    radius = np.interp(margin_angles, [-3.05, -2.9, *angles, 2.9, 3.05], [0.02, 0.3, *lengths, 0.3, 0.02])
    lobe_position = np.interp(margin_angles, angles, np.arange(7))
    sinus_profile = (1 - np.abs(2 * (lobe_position % 1) - 1)) ** cultivar.sinus_exponent
    depth_factors = np.array([0.2, 0.7, 1, 1, 0.7, 0.2, 0])[lobe_position.astype(int)]
    depth = cultivar.sinus_depth * rng.normal(1, 0.08) * depth_factors
    radius *= 1 - 0.1 * sinus_profile**0.6 - depth * sinus_profile
    arc_length = np.cumsum(np.hypot(np.gradient(radius), radius * np.gradient(margin_angles)))
    phase = np.abs(arc_length - np.interp(angles[3], margin_angles, arc_length)) / arc_length[-1] * cultivar.tooth_count
    heights = rng.uniform(0.6, 1.2, cultivar.tooth_count + 1)[phase.astype(int)]
    sawtooth = np.interp(phase % 1, [0, 0.65, 1], [0, -1, 0])
    return margin_angles, radius * (1 + 1.3 * cultivar.tooth_height * heights * sawtooth)


def _generate_veins(
    cultivar: SyntheticCultivar, angles: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray, float]]:
    steps = np.linspace(0, 1, 10)
    veins = []
    for angle, length in zip(angles, lengths, strict=True):
        veins.append((angle + rng.normal(0, 0.03) * np.sin(np.pi * steps), length * steps, 7.0 * length))
        branch_positions = np.linspace(0.2, 0.85, max(2, round(cultivar.secondary_vein_count * length)))
        for sign in (-1, 1):
            for start in branch_positions + rng.normal(0, 0.02):
                distance = 0.5 * min(start + 0.15, 1.1 - start) * length * steps
                axial_offset, lateral_offset = start * length + distance * (0.6 + 0.3 * steps), sign * 0.7 * distance
                veins.append(
                    (angle + np.arctan2(lateral_offset, axial_offset), np.hypot(lateral_offset, axial_offset), 2.6)
                )
    return veins


def _render_leaf(
    cultivar: SyntheticCultivar, blade: np.ndarray, veins: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    def sample_noise(grid_size: int) -> np.ndarray:
        return cv2.resize(rng.normal(size=(grid_size, grid_size)), blade.shape, interpolation=cv2.INTER_CUBIC)

    hue = np.clip(cultivar.hue + rng.normal(0, 0.08) + 0.07 * sample_noise(5), 0, 1)[..., None]
    base_color = (1 - hue) * np.array([38, 96, 52]) + hue * np.array([112, 146, 44])
    relief = np.gradient(cv2.GaussianBlur(veins, (0, 0), 3), axis=0)
    reticulation = np.exp(-((sample_noise(60) / 0.16) ** 2))
    shading = (
        rng.normal(1, 0.04)
        + 0.04 * sample_noise(7)
        + cultivar.rugosity * 0.6 * sample_noise(42)
        + 4 * relief
        + 0.1 * reticulation
    )
    color = base_color * shading[..., None]
    color += 0.8 * veins[..., None] * (np.array([186, 200, 122]) - color)
    shadow = np.roll(cv2.GaussianBlur(blade, (0, 0), 4), 3, axis=(0, 1))
    background = np.array([246, 244, 238]) * (1 - 0.07 * shadow + 0.006 * sample_noise(3))[..., None]
    return (background + blade[..., None] * (color - background)).clip(0, 255).astype(np.uint8)
