// The page's controls. Whatever comes from the server is set as text, never as HTML.

import { Player } from "./player.js";

const LIVE_EDGE = 3; // Seconds that a live picture may trail what has arrived, as after a pause.
const $ = (id) => document.getElementById(id);
const show = (id, text) => { $(id).textContent = text; };
const authorization = () => ($("token").value ? { Authorization: `Bearer ${$("token").value}` } : {});
const choices = () => ["speaker", "preset", "seed"].map((id) => [id, $(id).value || "0"]);
let limits;
let running = new AbortController();

function say(text, isError = false) {
  show("status", text);
  $("status").classList.toggle("error", isError);
}

async function ask(path, options = {}) {
  const response = await fetch(path, { ...options, headers: authorization() });
  if (response.status === 401) $("login").hidden = false;
  if (response.ok) return response;
  if (response.status === 401) throw new Error("This server needs its token.");
  throw new Error((await response.json().catch(() => ({}))).detail ?? `Error ${response.status}.`);
}

async function connect() {
  try {
    const offer = await (await ask("v1/speakers")).json();
    $("speaker").replaceChildren(...offer.speakers.map(({ name }) => new Option(name, name)));
    $("preset").replaceChildren(...offer.presets.map((name) => new Option(name, name)));
    show("note", `The video is synthetic. ${offer.note ?? ""}`);
    limits = offer.limits;
    $("login").hidden = true;
    $("controls").disabled = false;
    say("Ready.");
  } catch (error) {
    say(error.message, true);
  }
}

// Runs one task at a time. Its signal fires when it ends, for whatever reason.
async function run(task) {
  running.abort();
  const mine = (running = new AbortController());
  for (const id of ["frames", "rate", "latency"]) show(id, "–");
  $("stop").disabled = false;
  try {
    await task(mine.signal);
  } catch (error) {
    if (!mine.signal.aborted) say(error.message, true);
  }
  mine.abort();
  if (running === mine) $("stop").disabled = $("interrupt").disabled = true;
}

async function upload(files, signal) {
  if (files.reduce((sum, file) => sum + file.size, 0) > limits.upload_mb * 1e6) {
    throw new Error(`The upload is over the limit of ${limits.upload_mb} MB.`);
  }
  const body = new FormData();
  for (const [name, value] of choices()) body.set(name, value);
  for (const file of files) {
    body.set(/\.json$/i.test(file.name) ? "pose" : /\.(npy|pkl)$/i.test(file.name) ? "motion" : "audio", file);
  }
  say("Waiting for the first frame…");
  const start = performance.now();
  const seconds = () => (performance.now() - start) / 1000;
  const response = await ask("v1/videos", { method: "POST", body, signal });
  show("latency", `${seconds().toFixed(2)} s to the first frame`);
  const total = Number(response.headers.get("X-Frames"));
  const [above, below = 1] = response.headers.get("X-Fps").split("/");
  const count = (frames) => {
    show("frames", `${frames} of ${total} frames`);
    show("rate", `${(frames / seconds()).toFixed(1)} fps`);
  };
  const player = await Player.open($("video"), response.headers.get("Content-Type"), signal);
  const reader = response.body.getReader();
  const cut = () => { throw new Error("The server stopped before the video was complete."); };
  say("Generating…");
  for (let part; !(part = await reader.read().catch(cut)).done; ) {
    await player.append(part.value);
    count(Math.min(total, Math.round((player.end * above) / below)));
  }
  player.finish();
  count(total);
  say("Done.");
}

async function listen(signal) {
  if (!navigator.mediaDevices) throw new Error("The microphone needs HTTPS or localhost.");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true } });
  const context = new AudioContext();
  const release = () => {
    stream.getTracks().forEach((track) => track.stop());
    context.close();
  };
  if (signal.aborted) return release();
  signal.addEventListener("abort", release);
  await context.audioWorklet.addModule("page/microphone.js");
  signal.throwIfAborted();
  const worklet = new AudioWorkletNode(context, "pcm", {
    numberOfOutputs: 0,
    channelCount: 1,
    channelCountMode: "explicit",
  });
  context.createMediaStreamSource(stream).connect(worklet);
  await converse(worklet.port, context.sampleRate, signal);
}

function converse(microphone, rate, signal) {
  const url = new URL(`v1/live?${new URLSearchParams([...choices(), ["rate", rate]])}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const hex = [...$("token").value].map((letter) => letter.charCodeAt(0).toString(16)).join("");
  const socket = new WebSocket(url, hex ? ["easygen", `bearer.${hex}`] : ["easygen"]);
  socket.binaryType = "arraybuffer";
  signal.addEventListener("abort", () => socket.close());
  const video = $("video");
  const recent = []; // Times of the last steps, for the frame rate.
  let player, settings;
  let sent = 0;
  let calmFrom = 0;
  const warn = (text) => {
    say(text, true);
    calmFrom = performance.now() + 3000;
  };
  microphone.onmessage = ({ data }) => {
    if (!settings || socket.readyState !== WebSocket.OPEN) return;
    socket.send(data);
    sent += data.length / rate;
  };
  const handlers = {
    async start(message) {
      player = await Player.open(video, message.media_type, signal);
      settings = message;
      $("interrupt").disabled = false;
      $("interrupt").onclick = () => socket.send(JSON.stringify({ type: "interrupt" }));
    },
    async progress({ video: made, heard }, arrival) {
      if (recent.push(arrival) > 16) recent.shift();
      const steps = (1000 * (recent.length - 1)) / (recent.at(-1) - recent[0]);
      if (steps) show("rate", `${(steps * settings.step * settings.fps).toFixed(1)} fps`);
      show("frames", `${Math.round(made * settings.fps)} frames`);
      // The sound that is still with the server, and the video that has yet to be played.
      show("latency", `${(sent - heard + made - video.currentTime).toFixed(2)} s from the microphone`);
      if (performance.now() > calmFrom) say("Live. Use headphones, or the speaker will hear itself.");
      if (player.end - video.currentTime > LIVE_EDGE) video.currentTime = player.end - settings.step;
      await player.forget();
    },
    behind: ({ seconds }) => warn(`Generation is ${seconds.toFixed(1)} s behind; choose a faster preset.`),
    dropped: () => warn("Too much sound is waiting, so some was dropped."),
    error({ detail }) { throw new Error(detail); },
  };
  const handle = ({ data, timeStamp }) => {
    signal.throwIfAborted();
    if (data instanceof ArrayBuffer) return player.append(data);
    const message = JSON.parse(data);
    return handlers[message.type]?.(message, timeStamp);
  };
  say("Connecting…");
  return new Promise((_, fail) => {
    let inOrder = Promise.resolve();
    socket.onmessage = (event) => { inOrder = inOrder.then(() => handle(event)).catch(fail); };
    socket.onclose = () => inOrder.then(() => fail(new Error("The connection has closed.")));
  });
}

function take(list) {
  const files = [...list];
  if (files.length && !$("controls").disabled) run((signal) => upload(files, signal));
}

$("login").onsubmit = (event) => {
  event.preventDefault();
  connect();
};
$("files").onclick = ({ target }) => { target.value = ""; }; // So that the same file can be chosen again.
$("files").onchange = ({ target }) => take(target.files);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  take(event.dataTransfer.files);
};
$("microphone").onclick = () => run(listen);
$("stop").onclick = () => {
  running.abort();
  $("video").pause();
  say("Stopped.");
};
connect();
