package server

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Dialect is another P4Runtime server, whose refusals this one can imitate so that a controller can be tested
// without it. The zero value is the specification. In the others, a pushed device config must be in that
// server's format. Nothing can run it, so the tables are served from the P4Info alone.
type Dialect uint8

// The servers for Tofino.
const (
	Stratum Dialect = iota + 1
	BFSwitchd
)

func (d Dialect) String() string {
	switch d {
	case Stratum:
		return "Stratum"
	case BFSwitchd:
		return "bf_switchd"
	}
	return "P4Runtime"
}

func (d Dialect) lacks(feature string) error { return unimplemented("%v has no %s", d, feature) }

// bytesFields returns the length-delimited fields of a protobuf message that have the given number.
func bytesFields(message []byte, number protowire.Number) (fields [][]byte, ok bool) {
	for len(message) > 0 {
		num, kind, n := protowire.ConsumeField(message)
		if n < 0 {
			return nil, false
		}
		if num == number && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tag:])
			fields = append(fields, value)
		}
		message = message[n:]
	}
	return fields, true
}

// unwrap returns the device_data of a p4.tmp.P4DeviceConfig, which older clients send, and any other config as it is.
func unwrap(config []byte) []byte {
	if data, ok := bytesFields(config, 3); ok && len(data) == 1 && !bytes.HasPrefix(config, []byte("{")) {
		return data[0]
	}
	return config
}

// checkConfig checks the layout of a Tofino's device config.
func (d Dialect) checkConfig(config []byte) error {
	if d == Stratum {
		has := func(message []byte, number protowire.Number) bool {
			fields, _ := bytesFields(message, number)
			return len(fields) > 0
		}
		profiles, _ := bytesFields(config, 3)
		ok := has(config, 2) && len(profiles) > 0
		for _, p := range profiles {
			ok = ok && has(p, 2) && has(p, 3)
		}
		if !ok {
			return errors.New("it is not a BfPipelineConfig with bfruntime_info, and a context and binary in each profile")
		}
		return nil
	}
	rest := unwrap(config)
	for i, part := range []string{"program name", "binary", "context", "pipeline name", "bf-rt.json"} {
		if len(rest) < 4 || uint64(binary.LittleEndian.Uint32(rest)) > uint64(len(rest)-4) {
			return fmt.Errorf("bf_switchd would read past its end, for the %s", part)
		}
		n := binary.LittleEndian.Uint32(rest)
		if isName := i == 0 || i == 3; isName && n > 100 {
			return fmt.Errorf("the %s exceeds 100 bytes", part)
		}
		if i == 3 && n == 0 {
			break
		}
		rest = rest[4+n:]
	}
	return nil
}
