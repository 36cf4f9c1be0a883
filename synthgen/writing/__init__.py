"""From glyphs to ink: a writer's geometry, then one rasterisation."""
