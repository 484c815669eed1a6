"""Small HTTP servers on loopback, and certificates for them."""

import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace


def certificate(folder, name, issuer=None, names="IP:127.0.0.1"):
    """Return a PEM file with a certificate and its key. With no issuer it signs itself."""
    public = folder / f"{name}.crt"
    key = folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-nodes", "-out", public, "-keyout", key]
    command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName={names}"]
    command += ["-addext", "keyUsage=digitalSignature,keyEncipherment,keyCertSign"]
    command += ["-CA", issuer, "-CAkey", issuer] if issuer else []
    subprocess.run(command, check=True, capture_output=True)
    both = folder / f"{name}.pem"
    both.write_bytes(public.read_bytes() + key.read_bytes())
    return both


@contextmanager
def answering(answer, pem=None):
    """Yield the address of a server, and its requests. `answer` gives a status and a body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            status, content = answer(requests[-1])
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if pem:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if pem else 'http'}://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
