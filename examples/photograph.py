"""Denoise and inpaint a photograph by coding each 8 × 8 patch on a few atoms.

Usage: python examples/photograph.py OUTPUT_FOLDER

The photograph ships with scikit-learn. It is by danielbuechele, under CC BY 2.0:
https://www.flickr.com/photos/danielbuechele/6061409035/
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import reconstruct_from_patches_2d

import sparsecert as sc

SIDE, N_ATOMS = 8, 256
COSINES = np.kron(*2 * [sc.datasets.overcomplete_dct(SIDE, 2 * SIDE)])


def centred_patches(image):
    """Return every patch of the image as a column less its mean, and those means."""
    patches = sliding_window_view(image, (SIDE, SIDE)).reshape(-1, SIDE**2).T
    mean = np.nanmean(patches, axis=0)
    return patches - mean, mean


def rebuild(atoms, codes, mean, shape):
    """Average the overlapping patches that the codes stand for."""
    patches = atoms @ codes.sparse_coef + mean
    return reconstruct_from_patches_2d(patches.T.reshape(-1, SIDE, SIDE), shape).clip(0, 255)


def denoise(noisy, sigma):
    """Learn atoms from the noisy image itself; return it cleaned by them, and the atoms.

    Each patch is explained down to a little above the norm of its noise, which is about 8 sigma.
    """
    (patches, mean), limit = centred_patches(noisy), 1.15 * SIDE * sigma
    atoms = sc.learn_dictionary(patches, N_ATOMS, max_residual=limit, random_state=0).atoms
    return rebuild(atoms, sc.omp(atoms, patches, max_residual=limit), mean, noisy.shape), atoms


def inpaint(damaged):
    """Fit each patch with cosines on the pixels that it has, and read the others from the fit."""
    patches, mean = centred_patches(damaged)
    codes = sc.omp(COSINES, patches, 6, observed=~np.isnan(patches))
    return np.where(np.isnan(damaged), rebuild(COSINES, codes, mean, damaged.shape), damaged)


def psnr(image, truth):
    return 10 * np.log10(255**2 / np.mean((np.nan_to_num(image) - truth) ** 2))


def main(folder, size=224):
    """Draw photograph.jpg, and return the peak signal-to-noise ratio of each panel in dB."""
    truth = load_sample_image("china.jpg").mean(axis=2)[70 : 70 + size, 110 : 110 + size]
    rng = np.random.default_rng(0)
    noisy = truth + 25 * rng.standard_normal(truth.shape)
    damaged = np.where(rng.random(truth.shape) < 0.5, np.nan, truth)
    denoised, atoms = denoise(noisy, 25)
    panels = {
        "Noisy": noisy,
        "Denoised": denoised,
        "Half missing": damaged,
        "Inpainted": inpaint(damaged),
    }
    scores = {title: psnr(image, truth) for title, image in panels.items()}

    figure = Figure(figsize=(7.8, 5.9), layout="constrained")
    layout = [["Original", "Noisy", "Denoised"], ["Learnt atoms", "Half missing", "Inpainted"]]
    for title, axes in figure.subplot_mosaic(layout).items():
        if title == "Learnt atoms":
            sc.plot.atoms(atoms, ax=axes)
        else:
            axes.imshow(np.nan_to_num(panels.get(title, truth)), cmap="gray", vmin=0, vmax=255)
        axes.set_title(f"{title}: {scores[title]:.1f} dB" if title in scores else title)
        axes.set_axis_off()
    figure.supxlabel("Photograph: danielbuechele, CC BY 2.0, cropped and grey", size=9)
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder) / "photograph.jpg")
    return scores


if __name__ == "__main__":
    for title, score in main(sys.argv[1] if len(sys.argv) > 1 else ".").items():
        print(f"{title}: {score:.1f} dB")
