# Python stubs of the gRPC APIs. Each folder of .proto files is mapped onto qtrunk/generated, so
# that the stubs import one another from there.
STUBS := controller/qtrunk/generated
STUB_PROTOS := agent/proto/qtrunk/agent/v1/agent.proto $(wildcard controller/proto/*.proto)

generate: $(STUBS)/__init__.py

$(STUBS)/__init__.py: $(STUB_PROTOS) controller/rules.mk | tools
	@python -m grpc_tools.protoc $(addprefix -Iqtrunk/generated=,$(sort $(dir $(STUB_PROTOS)))) \
		--python_out=controller --grpc_python_out=controller \
		--mypy_out=quiet:controller --mypy_grpc_out=quiet:controller \
		$(addprefix qtrunk/generated/,$(notdir $(STUB_PROTOS)))
	@touch $@
