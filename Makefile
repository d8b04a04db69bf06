.PHONY: test
test:
	python3 -m pytest
