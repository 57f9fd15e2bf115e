package p4rt_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/weft-lab/weft/p4rt"
	"github.com/weft-lab/weft/p4rt/server"
)

func ended(t *testing.T, s *p4rt.Session) error {
	t.Helper()
	select {
	case <-s.Done():
	case <-time.After(30 * time.Second):
		t.Fatal("the session did not end")
	}
	return s.Err()
}

// outbid expects first to be primary, with election id 5.
func outbid(t *testing.T, address string, first *p4rt.Session) {
	_, err := p4rt.Dial(t.Context(), address, p4rt.DialOptions{DeviceID: 1, ElectionID: 4})
	if !errors.Is(err, p4rt.ErrNotPrimary) {
		t.Errorf("a lower id gives %v", err)
	}
	wantError(t, err, address, "has seen 5")
	reader := connect(t, address, p4rt.DialOptions{DeviceID: 1, ReadOnly: true})
	check(t, first.Err())

	second := connect(t, address, p4rt.DialOptions{DeviceID: 1, ElectionID: 6})
	for _, s := range []*p4rt.Session{first, reader} {
		err := p4rt.NewClient(s, info, 1).Install(t.Context(), route(0, 0, 1))
		if !errors.Is(err, p4rt.ErrNotPrimary) {
			t.Errorf("a backup's write gives %v", err)
		}
		wantError(t, err, "insert route[")
	}
	if err := ended(t, first); !errors.Is(err, p4rt.ErrNotPrimary) {
		t.Errorf("the outbid session ended with %v", err)
	}
	for range 5 { // Close frees the id at once.
		check(t, second.Close())
		second = connect(t, address, p4rt.DialOptions{DeviceID: 1, ElectionID: 6})
	}
}

func TestMastership(t *testing.T) {
	address, _ := serve(t, server.New(server.Options{DeviceID: 1}))
	outbid(t, address, connect(t, address, p4rt.DialOptions{DeviceID: 1, ElectionID: 5}))
}

func TestSwitchGoesAway(t *testing.T) {
	address, stop := serve(t, server.New(server.Options{DeviceID: 1}))
	_, err := p4rt.Dial(t.Context(), address, p4rt.DialOptions{DeviceID: 2})
	wantError(t, err, address, "device 1, not 2")

	s := connect(t, address, p4rt.DialOptions{DeviceID: 1})
	stop()
	wantError(t, ended(t, s), "lost the connection")
	for _, readOnly := range []bool{false, true} {
		_, err = p4rt.Dial(t.Context(), address, p4rt.DialOptions{DeviceID: 1, ReadOnly: readOnly})
		wantError(t, err, address, "unavailable")
	}
}

func TestSilentSwitch(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close() //nolint:errcheck // Nothing was written.
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := p4rt.Dial(ctx, listener.Addr().String(), p4rt.DialOptions{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func certificate() (tls.Certificate, *x509.CertPool) {
	key := ed25519.NewKeyFromSeed([]byte(rand.Text() + "123456")[:ed25519.SeedSize])
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	pool := x509.NewCertPool()
	pool.AddCert(must(x509.ParseCertificate(der)))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, pool
}

func TestMutualTLS(t *testing.T) {
	cert, trusted := certificate()
	_, others := certificate()
	certs := []tls.Certificate{cert}
	security := credentials.NewTLS(&tls.Config{Certificates: certs, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert})
	address, _ := serve(t, server.New(server.Options{}), grpc.Creds(security))

	_, err := p4rt.Dial(t.Context(), address, p4rt.DialOptions{TLS: &tls.Config{Certificates: certs, RootCAs: others}})
	wantError(t, err, address, "certificate")
	_, err = p4rt.Dial(t.Context(), address, p4rt.DialOptions{TLS: &tls.Config{RootCAs: trusted}})
	wantError(t, err, address)
	connect(t, address, p4rt.DialOptions{TLS: &tls.Config{Certificates: certs, RootCAs: trusted}})
}
