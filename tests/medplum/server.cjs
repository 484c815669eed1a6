// Medplum's FHIR engine behind HTTP on loopback. It prints its port, and ends with its input.
const http = require("node:http");
const { text } = require("node:stream/consumers");
const core = require("@medplum/core");
const { readJson } = require("@medplum/definitions");
const { FhirRouter, MemoryRepository } = require("@medplum/fhir-router");

core.indexStructureDefinitionBundle(readJson("fhir/r4/profiles-types.json"));
core.indexStructureDefinitionBundle(readJson("fhir/r4/profiles-resources.json"));
core.indexSearchParameterBundle(readJson("fhir/r4/search-parameters.json"));

// As Medplum's server does, this validates each resource that it writes.
class Repository extends MemoryRepository {
  refusal = {};

  async createResource(resource) {
    if (resource.resourceType === this.refusal.type) {
      throw new core.OperationOutcomeError(core.badRequest(this.refusal.reason));
    }
    core.validateResource(resource);
    return super.createResource(resource);
  }
}

const router = new FhirRouter();
const repository = new Repository();
let config = {};

async function handle(request) {
  const content = await text(request);
  const isForm = request.headers["content-type"] === "application/x-www-form-urlencoded";
  const body = isForm
    ? Object.fromEntries(new URLSearchParams(content))
    : JSON.parse(content || "{}");
  if (request.url === "/configure") {
    config = { transactions: body.transactions };
    repository.refusal = body.refusal;
    if (body.clear) repository.clear();
    return [core.allOk];
  }
  const url = request.url.slice(1);
  const { method, headers } = request;
  const asked = { method, url, headers, body, config, pathname: "", params: {}, query: {} };
  return router.handleRequest(asked, repository);
}

const server = http.createServer(async (request, response) => {
  const [outcome, resource] = await handle(request);
  response.writeHead(core.getStatus(outcome), { "Content-Type": "application/fhir+json" });
  response.end(JSON.stringify(resource ?? outcome));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
