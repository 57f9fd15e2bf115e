package p4rt_test

import (
	"testing"

	"github.com/weft-lab/weft/p4rt"
)

func TestVendorExterns(t *testing.T) {
	info, err := p4rt.ParseInfo([]byte(`pkg_info { arch: "tna" }
		externs { extern_type_name: "PortMetadata" instances { info { [type.googleapis.com/barefoot.PortMetadata] { key_name: "port" } } } }`))
	check(t, err)
	same(t, info.Proto().GetExterns()[0].GetExternTypeName(), "PortMetadata")
}
