"""Exports of discovered tokens to the formats of Praat, ELAN, Kaldi, DiscoPhon and spreadsheets."""
