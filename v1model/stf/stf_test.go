package stf_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/weft-lab/weft/v1model"
	"github.com/weft-lab/weft/v1model/stf"
)

func load(t testing.TB, name string) *v1model.Program {
	t.Helper()
	r, err := gzip.NewReader(bytes.NewReader(read(t, "../testdata/"+name+".json.gz")))
	if err != nil {
		t.Fatal(err)
	}
	json, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	p, err := v1model.Load(json)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

const (
	plain   = "packet 0 00 00 00 00 00 00 0000\n" // leaves port 1 of paths.p4 as 0001001122000008
	counted = "packet 0 09 01 000000000000000000 000000000000000000000000\nexpect 0\n"
)

// lookUp returns a packet for a table of tables.p4, with the given tiny and few, and expects a result.
func lookUp(table, keys, result string) string {
	return "packet 0 " + table + keys + strings.Repeat("0", 64) + "\nexpect 0 " + strings.Repeat("*", 66) + result + "$\n"
}

var scripts = []struct {
	name, program, script string
	want                  string // in the error; "" if the test passes
	failed                bool
}{
	{"prefix and wildcards", "paths", plain + "expect 1 00 0* **11", "", false},
	{"as Windows saves it", "paths", "\ufeff# note\r\n\r\nEXPECT\t1 0001001122000008$ \r\nPacket 0 0000000000000000", "", false},
	{"anything", "paths", plain + plain + "expect 1", "", false},
	{"wrong byte", "paths", plain + "expect 1 00 02", "t.stf:2: test failed: port 1 put out a packet that differs at byte 1", true},
	{"too long", "paths", plain + "expect 1 0001 $", "t.stf:2: test failed: port 1 put out 8 bytes, not 2", true},
	{"too short", "paths", plain + "expect 1 0001001122000008 **", "put out 8 bytes, not 9", true},
	{"missing", "paths", "\nexpect 3 00", "t.stf:2: test failed: port 3 put out 0 packets", true},
	{"unexpected", "paths", plain, "t.stf:1: test failed: port 1 put out a packet that nothing expects", true},
	{"endless", "paths", "packet 0 0b 00 00 00 00 00 0000", "t.stf:1: test failed: the packet is still being recirculated", true},
	{"session of a group", "paths", "mirroring_add_mc 5 1\nmc_mgrp_create 1\nmc_node_create 6 2\nmc_node_associate 1 0\nmc_node_update 0 3\n" +
		"packet 0 02 00 00 00 00 00 0000\nexpect 1\nexpect 3 02 00 01 11 00 06", "", false},
	{"priorities", "tables", "add direct_ranked 1 few:0b1**** set(value:1)\nadd direct_ranked 2 tiny:2->3 few:16&&&16 set(value:2)\n" +
		lookUp("01", "10", "01") + lookUp("01", "50", "02") + lookUp("01", "40", "00"), "", false},
	{"profile", "tables", `add "profiled" "h.k.few":3 "set"("value": 010)` + "\n" + lookUp("09", "03", "0a"), "", false},
	{"counter", "externs", "counter_write seen 1 4 0\n" + counted + "check_counter seen(1) packets == 5\ncheck_counter seen(1) bytes < 24", "", false},
	{"counter is off", "externs", counted + "check_counter seen(1) bytes > 23", "t.stf:3: test failed: seen(1) has counted 23 bytes", true},
	{"register", "externs", "register_write wide 1 0x7\npacket 0 07 01" + strings.Repeat("0", 42) + "\nexpect 0 " + strings.Repeat("*", 44) + "07", "", false},
	{"meter", "externs", "meter_set_rates rate 1 0:0 0.5:1\npacket 0 0a 01" + strings.Repeat("0", 42) + "\nexpect 0 " + strings.Repeat("*", 44) + "02", "", false},
	{"assertion", "externs", "packet 0 0d 01" + strings.Repeat("0", 42), "fails an assert", true},
	{"empty", "paths", "# nothing\n", "t.stf:1: the test has no commands", false},
	{"unknown command", "paths", "\nsend 0 00", `t.stf:2: unknown command "send"`, false},
	{"half a byte", "paths", "packet 0 000", "t.stf:1: a packet is pairs", false},
	{"no such table", "tables", "add absent few:1 set(value:1)", `there is no table "absent"`, false},
	{"no argument", "tables", "add aged few:1 set()", "parameter value of set is not given", false},
	{"wide key", "tables", "add aged few:32 set(value:1)", "does not fit the 5 bits of h.k.few", false},
}

func TestRun(t *testing.T) {
	for _, tt := range scripts {
		t.Run(tt.name, func(t *testing.T) {
			err := stf.Run(load(t, tt.program), "t.stf", []byte(tt.script))
			if (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) || errors.Is(err, stf.ErrFailed) != tt.failed {
				t.Errorf("got %v, want %q", err, tt.want)
			}
		})
	}
}

func FuzzRun(f *testing.F) {
	programs := map[string]*v1model.Program{"paths": load(f, "paths"), "tables": load(f, "tables"), "externs": load(f, "externs")}
	for _, tt := range scripts {
		if tt.name != "endless" {
			f.Add(tt.script)
		}
	}
	f.Fuzz(func(t *testing.T, script string) {
		for _, p := range programs {
			if err := stf.Run(p, "t.stf", []byte(script)); err != nil && !strings.HasPrefix(err.Error(), "t.stf:") {
				t.Errorf("an error without a place: %v", err)
			}
		}
	})
}
