"""Training, evaluation and export of the Gabor U-Net (Li 2023)."""
