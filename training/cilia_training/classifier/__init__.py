"""The motion front end and the χ² ν-SVM (Quinn et al. 2015)."""
