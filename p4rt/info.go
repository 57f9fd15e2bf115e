package p4rt

import (
	"bytes"
	"errors"
	"fmt"

	configv1 "github.com/p4lang/p4runtime/go/p4/config/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/weft-lab/weft/p4rt/internal/schema"
)

const maxInfoSize = 64 << 20

// An Info is a program's P4Info, indexed. It never changes, so share one among clients and servers.
type Info schema.Index

// ParseInfo reads a P4Info of up to 64 MiB in any of the forms that p4c writes: text, JSON or binary.
// Fields that a later P4Runtime or a vendor has added are skipped.
func ParseInfo(data []byte) (*Info, error) {
	if len(data) > maxInfoSize {
		return nil, fmt.Errorf("P4Info has %d bytes; the limit is %d", len(data), maxInfoSize)
	}
	p := new(configv1.P4Info)
	var err error
	switch text := bytes.TrimPrefix(data, []byte("\ufeff")); {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		err = errors.New("it is in UTF-16; save it as UTF-8")
	case bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' && (r < '\t' || r > '\r') }):
		err = proto.Unmarshal(data, p)
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		err = protojson.UnmarshalOptions{DiscardUnknown: true, Resolver: vendorTypes{}}.Unmarshal(text, p)
	default:
		if !bytes.Contains(text, []byte("\n")) { // Only a line feed ends a comment.
			text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
		}
		err = prototext.UnmarshalOptions{DiscardUnknown: true, Resolver: vendorTypes{}}.Unmarshal(text, p)
	}
	if err != nil {
		return nil, fmt.Errorf("not a P4Info: %w", err)
	}
	// Actions prove nothing: BMv2's JSON, which is easily given by mistake, has those too.
	if p.GetPkgInfo() == nil && len(p.GetTables()) == 0 {
		return nil, errors.New("not a P4Info: it has neither pkg_info nor tables (p4c writes one with --p4runtime-files)")
	}
	return NewInfo(p)
}

// vendorTypes reads the description of a vendor's extern, whatever its type, as empty.
type vendorTypes struct{ *protoregistry.Types }

func (vendorTypes) FindMessageByURL(string) (protoreflect.MessageType, error) {
	return new(emptypb.Empty).ProtoReflect().Type(), nil
}

// NewInfo checks and indexes p, which must not change afterwards.
func NewInfo(p *configv1.P4Info) (*Info, error) {
	index, err := schema.New(p)
	if err != nil {
		return nil, fmt.Errorf("P4Info: %w", err)
	}
	return (*Info)(index), nil
}

// Proto returns the P4Info itself, which the caller must not change.
func (i *Info) Proto() *configv1.P4Info { return i.objects().Proto }

// objects treats a nil Info as one that declares nothing.
func (i *Info) objects() *schema.Objects {
	if i == nil || (*schema.Index)(i).Objects() == nil {
		return new(schema.Objects)
	}
	return (*schema.Index)(i).Objects()
}

func (i *Info) table(name string) (*schema.Table, error) {
	tables := &i.objects().Tables
	if t := tables.Named(name); t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("the P4Info has no table %q (it has %s)", name, tables.Names())
}
