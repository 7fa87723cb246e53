import cv2
import numpy as np
from PIL import Image

from rapl.datasets.synthetic import draw_leaf, generate_cultivars
from rapl.services.embedding.attribution import compute_heatmap


def test_heatmap_peaks_at_discriminative_region(project, photos):
    """One cultivar, half of whose leaves have fine dark hatching near the tip."""
    rng, cultivar = np.random.default_rng(0), generate_cultivars(1, seed=0)[0]
    for index in range(12):
        image = draw_leaf(cultivar, rng)
        rows, columns = np.nonzero(image[..., 2] < 110)
        is_near_tip = rows < np.quantile(rows, 0.25)
        x, y = int(columns[is_near_tip].mean()), int(rows[is_near_tip].mean())
        for offset in range(-15, 16, 5) if index < 6 else []:
            cv2.line(image, (x + offset, y - 15), (x + offset, y + 15), (120, 20, 20), 2)
        (photos / "AB"[index // 6]).mkdir(exist_ok=True)
        Image.fromarray(image).save(photos / "AB"[index // 6] / f"{index}.png")
    project.import_photos(photos)
    project.discover()
    marked, plain = list(range(1, 7)), list(range(7, 13))
    for leaf in marked[:3]:
        crop = project.images.load_image(leaf, 384).astype(int)
        pattern_center = np.argwhere(crop[..., 0] > crop[..., 1] + 30).mean(axis=0)
        heatmap = compute_heatmap(project.images, project.get_pipeline(), leaf, marked, plain)
        assert np.hypot(*(np.unravel_index(heatmap.argmax(), heatmap.shape) - pattern_center)) < 30
