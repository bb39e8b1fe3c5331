// Asks Perfetto's trace processor, as built for its web UI, about a trace.
//
//     node trace_processor.js ENGINE_DIR TRACE QUERY...
//
// Prints a JSON array with a result for each query: an array of objects, keys in column order.
"use strict";

const fs = require("fs");
const path = require("path");
const vm = require("vm");

const [engineDir, tracePath, ...queries] = process.argv.slice(2);

// Field and enum numbers of Perfetto's trace_processor.proto.
const RPC = { request: 2, fatalError: 5, traceData: 101, queryArgs: 103 };
const RESULT = { append: 201, query: 203, finalize: 212 };
const METHOD = { append: 1, finalize: 2, query: 3 };
const CELL = { null: 1, integer: 2, real: 3, text: 4 };

function varint(value) {
  const bytes = [];
  for (; value > 127; value >>>= 7) bytes.push((value & 127) | 128);
  return Buffer.from([...bytes, value]);
}

function delimited(field, bytes) {
  return Buffer.concat([varint((field << 3) | 2), varint(bytes.length), bytes]);
}

class Reader {
  constructor(bytes) {
    this.bytes = bytes;
    this.position = 0;
  }

  get done() {
    return this.position >= this.bytes.length;
  }

  varint() {
    let value = 0n;
    for (let shift = 0n; ; shift += 7n) {
      const byte = this.bytes[this.position++];
      value |= BigInt(byte & 127) << shift;
      if (byte < 128) return BigInt.asIntN(64, value);
    }
  }

  take(length) {
    return this.bytes.subarray(this.position, (this.position += length));
  }
}

// All values of one field of a message.
function field(message, wanted) {
  const values = [];
  for (const reader = new Reader(message); !reader.done; ) {
    const tag = Number(reader.varint());
    const type = tag & 7;
    const value =
      type === 0
        ? reader.varint()
        : reader.take(type === 2 ? Number(reader.varint()) : type === 1 ? 8 : 4);
    if (tag >> 3 === wanted) values.push(value);
  }
  return values;
}

function failIfAny(errors) {
  if (errors.some((error) => error.length > 0)) throw new Error(errors.join("\n"));
}

// Runs the engine as if in a web worker, and returns a function that makes one request of it.
async function startEngine() {
  const worker = { location: { href: "http://localhost/" } };
  const scope = {
    self: worker,
    WorkerGlobalScope: class {},
    XMLHttpRequest: class {
      open(_method, name) {
        this.response = fs.readFileSync(path.join(engineDir, name));
      }
      send() {}
    },
    process: undefined,
    module: undefined,
  };
  const source = fs.readFileSync(path.join(engineDir, "engine_bundle.js"), "utf8");
  vm.compileFunction(source, Object.keys(scope))(...Object.values(scope));
  // It finishes starting in a promise callback.
  await new Promise(setImmediate);

  const replies = [];
  const port = { postMessage: (bytes) => replies.push(bytes) };
  worker.onmessage({ data: port });
  return (method, resultField, payload = Buffer.alloc(0)) => {
    const request = Buffer.concat([varint(RPC.request << 3), varint(method), payload]);
    port.onmessage({ data: delimited(1, request) });
    const messages = field(Buffer.concat(replies.splice(0)), 1);
    failIfAny(messages.flatMap((message) => field(message, RPC.fatalError)));
    return messages.flatMap((message) => field(message, resultField));
  };
}

// The cells of a batch as JSON. Integers are spelt out, since a double cannot hold them all.
function cells(batch) {
  const packed = (number) => Buffer.concat(field(batch, number));
  const integers = new Reader(packed(2));
  const reals = new Reader(packed(3));
  const texts = packed(5).toString().split("\0").values();
  return Array.from(packed(1), (type) => {
    if (type === CELL.null) return "null";
    if (type === CELL.integer) return integers.varint().toString();
    if (type === CELL.real) return JSON.stringify(reals.take(8).readDoubleLE());
    if (type === CELL.text) return JSON.stringify(texts.next().value);
    throw new Error("a query returned a blob");
  });
}

function query(request, sql) {
  const args = delimited(RPC.queryArgs, delimited(1, Buffer.from(sql)));
  const results = request(METHOD.query, RESULT.query, args);
  failIfAny(results.flatMap((result) => field(result, 2)));
  const keys = field(results[0], 1).map((name) => JSON.stringify(name.toString()));
  const values = results.flatMap((result) => field(result, 3)).flatMap(cells);
  const rows = [];
  for (let first = 0; first < values.length; first += keys.length) {
    rows.push(`{${keys.map((key, column) => `${key}:${values[first + column]}`)}}`);
  }
  return `[${rows}]`;
}

startEngine().then((request) => {
  const trace = delimited(RPC.traceData, fs.readFileSync(tracePath));
  failIfAny(request(METHOD.append, RESULT.append, trace).flatMap((result) => field(result, 2)));
  failIfAny(request(METHOD.finalize, RESULT.finalize).flatMap((result) => field(result, 1)));
  process.stdout.write(`[${queries.map((sql) => query(request, sql))}]\n`);
});
