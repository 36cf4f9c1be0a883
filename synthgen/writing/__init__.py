"""From text to ink: the hands, a writer's geometry, then one rasterisation."""
