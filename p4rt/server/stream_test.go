package server_test

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weft-lab/weft/p4rt/server"
)

func (r *rig) serve() p4v1.P4RuntimeClient {
	listener, g := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	r.Register(g)
	go g.Serve(listener) //nolint:errcheck // It returns when stopped.
	conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	r.t.Cleanup(func() {
		_ = conn.Close()
		g.Stop()
	})
	return p4v1.NewP4RuntimeClient(conn)
}

type peer struct {
	*rig
	stream p4v1.P4Runtime_StreamChannelClient
	leave  func()
}

func bid(id int) string { return fmt.Sprintf("device_id: 1 election_id { low: %d }", id) }

func (r *rig) join(rpc p4v1.P4RuntimeClient, arbitration string) peer {
	ctx, cancel := context.WithTimeout(r.t.Context(), 30*time.Second)
	r.t.Cleanup(cancel)
	p := peer{r, must(rpc.StreamChannel(ctx)), cancel}
	p.send("arbitration {" + arbitration + "}")
	return p
}

func (p peer) send(text string) {
	p.expect("send", p.stream.Send(parse(new(p4v1.StreamMessageRequest), text)), codes.OK)
}

func (p peer) hears(text string) {
	p.t.Helper()
	p.same(must(p.stream.Recv()), parse(new(p4v1.StreamMessageResponse), text))
}

func (p peer) stands(code codes.Code, highest uint64) {
	p.t.Helper()
	a := must(p.stream.Recv()).GetArbitration()
	p.same(a.GetDeviceId(), uint64(1))
	p.same(codes.Code(a.GetStatus().GetCode()), code)
	p.same(a.GetElectionId().GetLow(), highest)
}

func (p peer) endsWith(code codes.Code) {
	p.t.Helper()
	_, err := p.stream.Recv()
	p.expect("the stream's end", err, code)
}

func (p peer) isRefused(text string, code codes.Code) {
	p.t.Helper()
	p.send(text)
	p.same(codes.Code(must(p.stream.Recv()).GetError().GetCanonicalCode()), code)
}

// hearsNothing also waits until the server has dealt with all that was sent.
func (p peer) hearsNothing() {
	p.t.Helper()
	p.isRefused("other {}", codes.Unimplemented)
}

func (r *rig) primary() peer {
	p := r.join(r.serve(), bid(1))
	p.stands(codes.OK, 1)
	return p
}

func TestArbitration(t *testing.T) {
	r := newRig(t, server.Options{})
	rpc := r.serve()
	write := func(who string, want codes.Code) {
		t.Helper()
		_, err := rpc.Write(t.Context(), parse(new(p4v1.WriteRequest), who))
		r.expect("write as "+who, err, want)
	}
	watcher := r.join(rpc, "device_id: 1")
	watcher.stands(codes.NotFound, 0)
	write("device_id: 1", codes.PermissionDenied)
	write("device_id: 2", codes.NotFound)

	a := r.join(rpc, bid(5))
	a.stands(codes.OK, 5)
	watcher.stands(codes.AlreadyExists, 5)
	write(bid(5), codes.OK)
	r.join(rpc, bid(5)).endsWith(codes.InvalidArgument)
	r.join(rpc, "device_id: 2").endsWith(codes.NotFound)

	b := r.join(rpc, bid(4))
	b.stands(codes.AlreadyExists, 5)
	b.isRefused("packet {}", codes.PermissionDenied)
	write(bid(4), codes.PermissionDenied)
	_, err := rpc.SetForwardingPipelineConfig(t.Context(), parse(new(p4v1.SetForwardingPipelineConfigRequest), bid(4)))
	r.expect("a backup's push", err, codes.PermissionDenied)

	other := r.join(rpc, bid(4)+` role { name: "other" }`)
	other.stands(codes.OK, 4)
	write(bid(4)+` role: "other"`, codes.OK)
	other.send("arbitration {" + bid(4) + "}")
	other.endsWith(codes.FailedPrecondition)

	a.leave()
	b.stands(codes.NotFound, 5)
	write(bid(5), codes.PermissionDenied)
	b.send("arbitration { device_id: 1 election_id { high: 1 } }")
	b.stands(codes.OK, 0)
	write("device_id: 1 election_id { high: 1 }", codes.OK)

	r.same(must(rpc.Capabilities(t.Context(), &p4v1.CapabilitiesRequest{})).GetP4RuntimeApiVersion(), "1.5.0")
}

// The race detector is the other half of this test.
func TestDataPlaneRunsBesideTheController(t *testing.T) {
	r := newRig(t, server.Options{})
	rpc := r.serve()
	r.join(rpc, bid(1)).stands(codes.OK, 1)
	push := parse(new(p4v1.SetForwardingPipelineConfigRequest), bid(1)+" action: VERIFY_AND_COMMIT")
	push.Config = config(1)
	write := parse(new(p4v1.WriteRequest), bid(1)+" updates { type: INSERT entity {"+entry("route", does("forward", "ff"))+"} }")
	done := make(chan error)
	go func() {
		var err error
		for i := 0; i < 10 && err == nil; i++ {
			if _, err = rpc.SetForwardingPipelineConfig(t.Context(), push); err == nil {
				_, err = rpc.Write(t.Context(), write)
			}
		}
		done <- err
	}()
	for {
		select {
		case err := <-done:
			r.expect("push and write", err, codes.OK)
			r.leavesBy(probe{}, cpuPort)
			return
		default:
			r.receive(probe{}.bytes(), 1)
		}
	}
}

func TestPacketIO(t *testing.T) {
	frames := make(chan []byte, 1)
	r := newRig(t, server.Options{PacketOut: func(f []byte) { frames <- f }})
	r.same(r.PacketIn([]byte{0, 0}), false)
	p := r.primary()
	r.same(r.PacketIn([]byte{0}), false)
	r.write(insert, codes.OK, entry("route", does("forward", "ff")))
	packet := probe{Flow: 3, Mark: 7}.bytes()
	payload := "payload: " + hex(fmt.Sprintf("%x", packet))
	port, pad := ` metadata { metadata_id: 1 value: "\x01\x03" }`, ` metadata { metadata_id: 2 value: "\x00" }`

	r.receive(packet, 259)
	p.hears("packet {" + payload + port + pad + "}")

	p.send("packet {" + payload + pad + port + "}")
	p.hearsNothing()
	ports, out := r.receive(<-frames, cpuPort)
	r.same(ports, []uint16{259})
	r.same(out, packet)

	p.isRefused("packet {"+port+"}", codes.InvalidArgument)
	p.isRefused("packet {"+port+port+pad+"}", codes.InvalidArgument)
	p.isRefused("packet {"+port+` metadata { metadata_id: 2 value: "\x80" } }`, codes.OutOfRange)
	r.same(len(frames), 0)
}

func TestDigests(t *testing.T) {
	r := newRig(t, server.Options{})
	p := r.primary()
	learn := func(flows ...uint16) {
		for _, flow := range flows {
			r.leavesBy(probe{Flow: flow})
		}
	}
	list := func(id int, flows ...string) string {
		s := fmt.Sprintf("digest { digest_id: $seen_t list_id: %d timestamp: %d", id, r.now*1000)
		for _, flow := range flows {
			s += ` data { struct { members { bitstring: ` + hex(flow) + ` } members { bitstring: "\x01" } } }`
		}
		return s + "}"
	}
	r.write(insert, codes.OK, entry("route", does("learn")))
	learn(9)
	p.hearsNothing()

	setting := "digest_entry { digest_id: $seen_t config { max_timeout_ns: 10000 max_list_size: 2 ack_timeout_ns: 100000 } }"
	r.write(insert, codes.OK, setting)
	r.write(insert, codes.AlreadyExists, setting)
	r.read("digest_entry {}", setting)
	learn(1, 1, 0x200)
	p.hears(list(1, "01", "0200"))

	learn(1, 3)
	r.wait(9)
	p.hearsNothing()
	r.wait(1)
	p.hears(list(2, "03"))

	p.send("digest_ack { digest_id: $seen_t list_id: 1 }")
	p.hearsNothing()
	learn(3, 1, 4)
	p.hears(list(3, "01", "04"))
	r.wait(100)
	learn(3, 1)
	p.hears(list(4, "03", "01"))

	r.write(remove, codes.OK, setting)
	learn(5, 6)
	p.isRefused("digest_ack { digest_id: $seen_t list_id: 4 }", codes.NotFound)
}

func TestIdleTimeout(t *testing.T) {
	r := newRig(t, server.Options{})
	p := r.primary()
	key := exact("01") + ` idle_timeout_ns: 100000000 metadata: "m"`
	r.wait(1e6)
	r.write(insert, codes.OK, entry("neighbours", key, does("rewrite", "02")))
	r.wait(90e3)
	r.leavesBy(probe{Wide: [2]uint64{0, 1}})
	r.wait(90e3)
	p.hearsNothing()
	r.read(entry("neighbours", "time_since_last_hit {}"),
		entry("neighbours", key, does("rewrite", "02"), "time_since_last_hit { elapsed_ns: 90000000 }"))
	r.wait(11e3)
	p.hears("idle_timeout_notification { timestamp: 1191000000 " + entry("neighbours", key) + "}")
	r.wait(1e6)
	p.hearsNothing()
}
