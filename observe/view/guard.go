package view

import (
	"crypto/subtle"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// policy lets the page load its own files and call its own server. Trusted types make the
// browser refuse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func harden(h http.Header) {
	h.Set("Content-Security-Policy", policy)
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

// admit refuses other machines, and other sites' pages. A site that has pointed its own
// name at loopback still sends that name as the Host. Any port will do, for ssh -L.
func admit(r *http.Request) error {
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !peer.Addr().IsLoopback() {
		return errors.New("this page is served on loopback only")
	}
	name := (&url.URL{Host: r.Host}).Hostname()
	if ip, err := netip.ParseAddr(name); name != "localhost" && (err != nil || !ip.IsLoopback()) {
		return errors.New("this page is served as localhost or a loopback address only")
	}
	origin := r.Header.Get("Origin")
	site := r.Header.Get("Sec-Fetch-Site")
	followsLink := r.Header.Get("Sec-Fetch-Mode") == "navigate"
	if origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host ||
		(site == "cross-site" || site == "same-site") && !followsLink {
		return errors.New("this page is not served to other origins")
	}
	return nil
}

func (h *Handler) authorized(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		problem := "The token is wrong."
		switch {
		case !bearer || token == "":
			problem = `The request has no token, which belongs in the header "Authorization: Bearer TOKEN".`
		case subtle.ConstantTimeCompare([]byte(token), []byte(h.token)) == 1:
			serve(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, problem+" Open the whole address that spindle view printed.", http.StatusUnauthorized)
	}
}
