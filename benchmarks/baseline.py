"""The usual alternative as a plain float32 script: DINOv2-S on the whole image, then k-means.

python -m benchmarks.baseline DIRECTORY CLUSTER_COUNT
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.cluster import KMeans


@torch.inference_mode()
def extract_baseline_features(files):
    model = timm.create_model(
        "vit_small_patch14_reg4_dinov2.lvd142m", pretrained=True, img_size=224, num_classes=0
    ).eval()
    mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    batches = []
    for start in range(0, len(files), 16):
        images = np.stack([Image.open(file).convert("RGB").resize((224, 224)) for file in files[start : start + 16]])
        batches.append(model(((torch.from_numpy(images) / 255 - mean) / std).permute(0, 3, 1, 2)))
    return torch.nn.functional.normalize(torch.cat(batches)).numpy()


if __name__ == "__main__":
    print(
        KMeans(int(sys.argv[2]), n_init=10).fit_predict(
            extract_baseline_features(sorted(Path(sys.argv[1]).rglob("*.jpg")))
        )
    )
