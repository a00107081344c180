// The server's OpenAPI description, with a way to try each route.
import { $, button, el, get, send } from "./client.js";

let schemas;

export async function show() {
  if (schemas) return;
  const { paths, components } = await get("openapi.json");
  schemas = components.schemas;
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, about]) => ({ path, method: method.toUpperCase(), ...about })),
  );
  for (const [tag, some] of Map.groupBy(routes, (route) => route.tags[0])) {
    $("routes").append(el("h2", "", tag), el("div", "card list", some.map(drawRoute)));
  }
}

const resolved = (schema) => (schema?.$ref ? schemas[schema.$ref.split("/").pop()] : schema);

function typeOf(schema) {
  if (schema.$ref) return resolved(schema).title;
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.anyOf) return schema.anyOf.filter((one) => one.type !== "null").map(typeOf).join(" | ");
  return schema.items ? `list of ${typeOf(schema.items)}` : (schema.type ?? "any");
}

// The least that a schema asks for.
function example(given) {
  const schema = resolved(given);
  if (schema.items) return [example(schema.items)];
  if (!schema.properties) return schema.examples?.[0] ?? schema.enum?.[0] ?? schema.minimum ?? "";
  return Object.fromEntries((schema.required ?? []).map((name) => [name, example(schema.properties[name])]));
}

function table(title, rows) {
  const cells = rows.flatMap(({ name, schema, required }) => [
    el("dt", "", el("code", "", name), required && " *"),
    el("dd", "", el("span", "muted", typeOf(schema)), " ", schema.description),
  ]);
  return rows.length > 0 && el("div", "", el("h3", "", title), el("dl", "", cells));
}

// A table of an object's fields, then those of the objects in it.
function tables(title, given, starred, seen = new Set()) {
  const schema = resolved(given?.items ?? given);
  if (!schema?.properties || seen.has(schema)) return [];
  seen.add(schema);
  const fields = Object.entries(schema.properties);
  const rows = fields.map(([name, one]) => ({ name, schema: one, required: starred && schema.required?.includes(name) }));
  const inner = fields.flatMap(([, one]) => (one.items ?? one).anyOf ?? [one.items ?? one]).filter((one) => one.$ref);
  return [table(title, rows), ...inner.flatMap((one) => tables(typeOf(one), one, starred, seen))];
}

function drawRoute(route) {
  const json = (part) => part?.content?.["application/json"]?.schema;
  const [request, response] = [json(route.requestBody), json(Object.values(route.responses)[0])];
  const title = [el("b", "method", route.method), el("code", "", route.path), el("span", "muted", route.description)];
  const parts = [table("Parameters", route.parameters ?? []), ...tables("Body", request, true), ...tables("Response", response)];
  return el("details", "route", el("summary", "", title), parts, trial(route, request));
}

function trial({ path, method, parameters = [], requestBody }, request) {
  const needed = parameters.filter((one) => one.required && one.in === "query").map((one) => `${one.name}=`);
  const address = Object.assign(el("input"), { value: path + (needed.length ? `?${needed.join("&")}` : ""), ariaLabel: "Path" });
  const value = request ? JSON.stringify(example(request), null, 2) : "head,relation,tail\nMarie Curie,born in,Warsaw";
  const body = requestBody && Object.assign(el("textarea"), { value, rows: value.split("\n").length, ariaLabel: "Body" });
  const answer = el("pre");
  const run = async () => {
    // The token goes with it, so it must stay on this server whatever was typed.
    const response = await send(method, `./${address.value.replace(/^\/+/, "")}`, body?.value);
    const isJson = response.headers.get("content-type") === "application/json";
    const text = await response.text();
    answer.textContent = `${response.status} ${response.statusText}\n${isJson && text ? JSON.stringify(JSON.parse(text), null, 2) : text}`;
  };
  return el("div", "trial", el("h3", "", "Try it"), el("div", "composer", address, button("Send", run, "primary")), body, answer);
}
