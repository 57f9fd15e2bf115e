.PHONY: dist

dist: ## build a static binary's archive and a .deb in dist/; GOARCH=arm64 and VERSION=v1.2.3 may be given
	GO='$(GO)' packaging/dist.sh dist
