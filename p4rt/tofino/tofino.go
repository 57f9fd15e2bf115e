// Package tofino packs the output of the Tofino compiler as the device config of a P4Runtime pipeline.
//
//	program, err := tofino.Load("build/ecmp.conf")
//	config, err := program.Stratum() // or BFSwitchd
//	err = client.Push(ctx, p4rt.Pipeline{Info: info, Config: config})
//
// The layouts follow the sources of those two servers. Neither has been pushed to a Tofino or its model.
package tofino

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxSize is the largest message that either server receives.
const maxSize = 256 << 20

// A Program is what the compiler made of one P4 program.
type Program struct {
	Name      string
	BFRuntime []byte // bf-rt.json
	Pipelines []Pipeline
}

// A Pipeline is the part of a program that some of the chip's pipes run.
type Pipeline struct {
	Name    string
	Binary  []byte // tofino.bin
	Context []byte // context.json
	Pipes   []uint32
}

func (p *Program) check() error {
	if p.Name == "" || len(p.Pipelines) == 0 {
		return errors.New("a Tofino program needs a name and a pipeline")
	}
	size := len(p.BFRuntime)
	for _, pipe := range p.Pipelines {
		if len(pipe.Binary) == 0 || len(pipe.Context) == 0 {
			return fmt.Errorf("pipeline %q of %s needs a binary and a context", pipe.Name, p.Name)
		}
		size += len(pipe.Binary) + len(pipe.Context)
	}
	if size > maxSize {
		return fmt.Errorf("%s has %d bytes, and the servers receive at most %d", p.Name, size, maxSize)
	}
	return nil
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

// Stratum returns the program as a serialised BfPipelineConfig.
func (p *Program) Stratum() ([]byte, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if len(p.BFRuntime) == 0 {
		return nil, fmt.Errorf("%s has no bf-rt.json, which Stratum needs", p.Name)
	}
	config := appendField(appendField(nil, 1, []byte(p.Name)), 2, p.BFRuntime)
	for _, pipe := range p.Pipelines {
		if pipe.Name == "" || len(pipe.Pipes) == 0 {
			return nil, fmt.Errorf("each pipeline of %s needs a name and its pipes for Stratum", p.Name)
		}
		var scope []byte
		for _, n := range pipe.Pipes {
			scope = protowire.AppendVarint(scope, uint64(n))
		}
		var profile []byte
		for i, value := range [][]byte{[]byte(pipe.Name), pipe.Context, pipe.Binary, scope} {
			profile = appendField(profile, protowire.Number(i+1), value)
		}
		config = appendField(config, 3, profile)
	}
	return config, nil
}

// BFSwitchd returns the program as bf_switchd reads it: chunks, each after its little-endian length,
// inside a p4.tmp.P4DeviceConfig. There is room for one pipeline.
func (p *Program) BFSwitchd() ([]byte, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if len(p.Pipelines) > 1 {
		return nil, fmt.Errorf("%s has %d pipelines, and bf_switchd takes one over P4Runtime", p.Name, len(p.Pipelines))
	}
	const maxName = 100
	pipe := p.Pipelines[0]
	if len(p.Name) > maxName || len(pipe.Name) > maxName {
		return nil, fmt.Errorf("the names %q and %q must not exceed %d bytes", p.Name, pipe.Name, maxName)
	}
	// bf_switchd always reads a fourth length, wherever the buffer ends. An empty chunk stops it.
	chunks := [][]byte{[]byte(p.Name), pipe.Binary, pipe.Context, nil}
	if pipe.Name != "" && len(p.BFRuntime) > 0 {
		chunks = append(chunks[:3], []byte(pipe.Name), p.BFRuntime)
	}
	var run []byte
	for _, c := range chunks {
		run = append(binary.LittleEndian.AppendUint32(run, uint32(len(c))), c...)
	}
	return appendField(nil, 3, run), nil
}
