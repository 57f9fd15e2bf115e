package tofino

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"pgregory.net/rapid"
)

func sample() *Program {
	return &Program{"lb", []byte("{R}"), []Pipeline{{"pipe", []byte{0xde, 0xad}, []byte("{C}"), []uint32{0, 2}}}}
}

func TestGoldenBytes(t *testing.T) {
	short := sample()
	short.BFRuntime = nil
	tests := []struct {
		name string
		pack func() ([]byte, error)
		want string
	}{
		{"Stratum", sample().Stratum, "\x0a\x02lb\x12\x03{R}\x1a\x13" + "\x0a\x04pipe\x12\x03{C}\x1a\x02\xde\xad\x22\x02\x00\x02"},
		{"bf_switchd", sample().BFSwitchd, "\x1a\x22" + "\x02\x00\x00\x00lb\x02\x00\x00\x00\xde\xad\x03\x00\x00\x00{C}\x04\x00\x00\x00pipe\x03\x00\x00\x00{R}"},
		{"bf_switchd without bf-rt.json", short.BFSwitchd, "\x1a\x17" + "\x02\x00\x00\x00lb\x02\x00\x00\x00\xde\xad\x03\x00\x00\x00{C}\x00\x00\x00\x00"},
	}
	for _, tt := range tests {
		if got, err := tt.pack(); err != nil || string(got) != tt.want {
			t.Errorf("%s: got %q, %v\nwant %q", tt.name, got, err, tt.want)
		}
	}
}

// The decoders are the protobuf library, given the two servers' schemas.
const schemas = `name: "servers.proto" syntax: "proto3"
message_type { name: "P4DeviceConfig" field { name: "device_data" number: 3 type: TYPE_BYTES } }
message_type { name: "BfPipelineConfig"
  field { name: "p4_name" number: 1 type: TYPE_STRING }
  field { name: "bfruntime_info" number: 2 type: TYPE_BYTES }
  field { name: "profiles" number: 3 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".Profile" } }
message_type { name: "Profile"
  field { name: "profile_name" number: 1 type: TYPE_STRING }
  field { name: "context" number: 2 type: TYPE_BYTES }
  field { name: "binary" number: 3 type: TYPE_BYTES }
  field { name: "pipe_scope" number: 4 label: LABEL_REPEATED type: TYPE_UINT32 } }`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func decode(t *rapid.T, name protoreflect.Name, data []byte) protoreflect.Message {
	file := new(descriptorpb.FileDescriptorProto)
	if err := prototext.Unmarshal([]byte(schemas), file); err != nil {
		t.Fatal(err)
	}
	m := dynamicpb.NewMessage(must(protodesc.NewFile(file, nil)).Messages().ByName(name))
	if err := proto.Unmarshal(data, m); err != nil || len(m.GetUnknown()) > 0 {
		t.Fatalf("not a %s: %v, unknown fields %x", name, err, m.GetUnknown())
	}
	return m
}

func get(m protoreflect.Message, field protoreflect.Name) protoreflect.Value {
	return m.Get(m.Descriptor().Fields().ByName(field))
}

func TestDecodersRecoverTheProgram(t *testing.T) {
	name, blob := rapid.StringMatching(`[a-z_]{1,100}`), rapid.SliceOfN(rapid.Byte(), 1, 300)
	pipeline := rapid.Custom(func(t *rapid.T) Pipeline {
		return Pipeline{name.Draw(t, "name"), blob.Draw(t, "binary"), blob.Draw(t, "context"), rapid.SliceOfN(rapid.Uint32(), 1, 4).Draw(t, "pipes")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := &Program{name.Draw(t, "name"), blob.Draw(t, "bfrt"), rapid.SliceOfN(pipeline, 1, 3).Draw(t, "pipelines")}
		m := decode(t, "BfPipelineConfig", must(want.Stratum()))
		got := &Program{Name: get(m, "p4_name").String(), BFRuntime: get(m, "bfruntime_info").Bytes()}
		for i, profiles := 0, get(m, "profiles").List(); i < profiles.Len(); i++ {
			p := profiles.Get(i).Message()
			pipe := Pipeline{Name: get(p, "profile_name").String(), Binary: get(p, "binary").Bytes(), Context: get(p, "context").Bytes()}
			for j, scope := 0, get(p, "pipe_scope").List(); j < scope.Len(); j++ {
				pipe.Pipes = append(pipe.Pipes, uint32(scope.Get(j).Uint()))
			}
			got.Pipelines = append(got.Pipelines, pipe)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal("Stratum:", diff)
		}

		want.Pipelines = want.Pipelines[:1]
		r := bytes.NewReader(get(decode(t, "P4DeviceConfig", must(want.BFSwitchd())), "device_data").Bytes())
		chunk := func() []byte {
			var n uint32
			if err := binary.Read(r, binary.LittleEndian, &n); err != nil {
				t.Fatal(err)
			}
			return must(io.ReadAll(io.LimitReader(r, int64(n))))
		}
		got = &Program{Name: string(chunk())}
		got.Pipelines = []Pipeline{{Binary: chunk(), Context: chunk(), Name: string(chunk()), Pipes: want.Pipelines[0].Pipes}}
		got.BFRuntime = chunk()
		if diff := cmp.Diff(want, got); diff != "" || r.Len() > 0 {
			t.Fatalf("bf_switchd: %d bytes left over\n%s", r.Len(), diff)
		}
	})
}

func TestRefusals(t *testing.T) {
	tests := []struct {
		change func(*Program)
		pack   func(*Program) ([]byte, error)
		want   string
	}{
		{func(p *Program) { p.Pipelines = append(p.Pipelines, p.Pipelines[0]) }, (*Program).BFSwitchd, "2 pipelines"},
		{func(p *Program) { p.Name = strings.Repeat("x", 101) }, (*Program).BFSwitchd, "100 bytes"},
		{func(p *Program) { p.Pipelines[0].Binary = nil }, (*Program).BFSwitchd, "needs a binary"},
		{func(p *Program) { p.BFRuntime = nil }, (*Program).Stratum, "bf-rt.json"},
		{func(p *Program) { p.Pipelines[0].Pipes = nil }, (*Program).Stratum, "its pipes"},
	}
	for _, tt := range tests {
		p := sample()
		tt.change(p)
		if _, err := tt.pack(p); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want an error with %q", err, tt.want)
		}
	}
}

func TestLoad(t *testing.T) {
	const conf = `{"p4_devices": [{"p4_programs": [{"program-name": "lb", "bfrt-config": "OUT/bf-rt.json",
		"p4_pipelines": [{"p4_pipeline_name": "pipe", "context": "OUT/pipe/context.json", "config": "OUT/pipe/tofino.bin", "pipe_scope": [0, 2]}]}]}]}`
	tests := []struct{ name, at, text, wantErr string }{
		{"moved from another machine", "out/lb.conf", "\ufeff" + strings.ReplaceAll(conf, "OUT", "/elsewhere/build"), ""},
		{"installed", "share/targets/lb.conf", strings.ReplaceAll(conf, "OUT", "out"), ""},
		{"a file is missing", "out/lb.conf", strings.ReplaceAll(conf, "tofino.bin", "tofino2.bin"), "tofino2.bin"},
		{"not JSON", "out/lb.conf", "{\n oops", "lb.conf:2"},
		{"other JSON", "out/lb.conf", "{}", "p4_devices"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			dir := t.TempDir()
			for name, content := range map[string]string{tt.at: tt.text, "out/bf-rt.json": "{R}", "out/pipe/context.json": "{C}", "out/pipe/tofino.bin": "\xde\xad"} {
				path := filepath.Join(dir, name)
				if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			got, err := Load(filepath.Join(dir, tt.at))
			if tt.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), tt.wantErr) {
					t.Fatalf("got %v, want an error with %q", err, tt.wantErr)
				}
			} else if diff := cmp.Diff(sample(), got); err != nil || diff != "" {
				t.Fatal(err, diff)
			}
		})
	}
}
