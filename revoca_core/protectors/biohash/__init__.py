"""BioHash. Section numbers are those of the FDFNet paper."""
