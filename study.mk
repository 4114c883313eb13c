# The targets that every compendium has. The including Makefile sets STUDY and PYTHON.
# User text reaches commands through the environment, where nothing in it is special.
export TOPYFIC_MAKE_VARIABLES := $(foreach v,$(.VARIABLES),$(if $(filter command line,$(origin $v)),$v))
override STUDY := $(value STUDY)
export STUDY PYTHON
# The notebooks that came with this file are of this edition; `topyfic upgrade` renews both.
EDITION := 6
TOPYFIC = "$$PYTHON" -m topyfic_lib
.DEFAULT_GOAL := book
.PHONY: book check verify expected lab clean help

book: $(READY) ## Run the study and build its book (the default; STUDY=name or path)
	@$(TOPYFIC) build

check: $(READY) ## List every problem of the study file and its data
	@$(TOPYFIC) check

verify: $(READY) ## Compare the build with its expected results and with a second build
	@$(TOPYFIC) verify

expected: $(READY) ## Record the build's headline results as the expected ones
	@$(TOPYFIC) expected

lab: $(READY) ## Open the notebooks in JupyterLab
	@"$$PYTHON" -m jupyterlab

clean: $(READY) ## Remove the results, stored runs and book that this study's builds wrote
	@$(TOPYFIC) clean

help: ## Show this list
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' $(MAKEFILE_LIST) | awk -F'|' '{printf "  %-14s %s\n", $$1, $$2}'
