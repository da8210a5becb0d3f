"""One module or folder for each command. `fedfit_common.studies` says what each may ask of a site."""
