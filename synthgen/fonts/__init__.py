"""Finding fonts, measuring them, and turning text into their glyphs."""
