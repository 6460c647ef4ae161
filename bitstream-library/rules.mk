# Every folder here that has a module.toml is a cipher module.
.PHONY: cipher-modules lint-cipher-modules

models: cipher-modules
lint: lint-cipher-modules

# The command compares digests, and compiles only the modules whose sources changed.
cipher-modules: generate
	@qtrunk library build | sed '/up to date$$/d'

lint-cipher-modules: generate
	qtrunk library lint $(dir $(wildcard bitstream-library/*/module.toml))
