package tofino

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

type conf struct {
	Devices []struct {
		Programs []struct {
			Name      string `json:"program-name"`
			BFRuntime string `json:"bfrt-config"`
			Pipelines []struct {
				Name    string   `json:"p4_pipeline_name"`
				Context string   `json:"context"`
				Binary  string   `json:"config"`
				Pipes   []uint32 `json:"pipe_scope"`
			} `json:"p4_pipelines"`
		} `json:"p4_programs"`
	} `json:"p4_devices"`
}

// Load reads the compiler's .conf file and the files that it names, each of up to 256 MiB.
//
// The compiler records the paths of the machine that it ran on. So that its output can be moved,
// Load looks first beside the .conf file, then at the path as written, then under the folders above the .conf file.
func Load(path string) (*Program, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	var c conf
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if err := json.Unmarshal(data, &c); err != nil {
		if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
			path = fmt.Sprintf("%s:%d", path, 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
		}
		return nil, fmt.Errorf("%s: not the compiler's .conf file: %w", path, err)
	}
	if len(c.Devices) != 1 || len(c.Devices[0].Programs) != 1 {
		return nil, fmt.Errorf("%s: expected one entry in p4_devices, with one in p4_programs", path)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	read := func(name string, keep int) (content []byte) {
		if err == nil && name != "" {
			content, err = readFile(locate(dir, name, keep))
		}
		return content
	}
	from := c.Devices[0].Programs[0]
	p := &Program{Name: from.Name, BFRuntime: read(from.BFRuntime, 1)}
	for _, pipe := range from.Pipelines {
		// Pipelines name their files alike, so the folder is part of the name.
		p.Pipelines = append(p.Pipelines, Pipeline{pipe.Name, read(pipe.Binary, 2), read(pipe.Context, 2), pipe.Pipes})
	}
	if err == nil {
		err = p.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// locate finds the file that was called name, of which the last keep elements still hold. Failing that, it returns name.
func locate(dir, name string, keep int) string {
	var candidates []string
	parts := strings.Split(name, "/")
	for i := 0; i == 0 || i <= len(parts)-keep; i++ {
		candidates = append(candidates, filepath.Join(dir, filepath.Join(parts[i:]...)))
	}
	candidates = append(candidates, name)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		candidates = append(candidates, filepath.Join(filepath.Dir(dir), name))
	}
	for _, c := range candidates {
		if _, err := os.Stat(c); err == nil {
			return c
		}
	}
	return name
}

func readFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxSize) {
		return nil, fmt.Errorf("%s is not a file of at most %d bytes", path, maxSize)
	}
	return os.ReadFile(path)
}
