package p4src

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/weft-lab/weft/p4src/internal/manifest"
)

func TestCompiledProgramsMatchTheirSources(t *testing.T) {
	text, err := build.ReadFile(manifest.Path)
	if err != nil {
		t.Fatal(err)
	}
	var records manifest.Manifest
	if err := json.Unmarshal(text, &records); err != nil {
		t.Fatal(err)
	}
	names, err := manifest.Programs(sources)
	if err != nil || len(names) != len(records) {
		t.Fatalf("the manifest lists %d programs, and the sources %v (%v): run make p4", len(records), names, err)
	}
	absolutePath := regexp.MustCompile(`"(filename|program)" : "/[^"]*`)
	for _, name := range names {
		want := records[name]
		if got, err := manifest.HashSources(sources, name); err != nil || got != want.Sources {
			t.Errorf("%s is stale: run make p4 (%v)", name, err)
		}
		program, info, err := Program(name)
		if err != nil {
			t.Fatal(err)
		}
		if manifest.Hash(program) != want.JSON || manifest.Hash(info) != want.P4Info {
			t.Errorf("%s is not what p4c wrote: delete %s and run make p4", name, manifest.Path)
		}
		if path := absolutePath.Find(program); path != nil {
			t.Errorf("%s holds an absolute path: %s", name, path)
		}
	}
}
