"""The full method, Stage II of the paper: restyling with a diffusion model."""
