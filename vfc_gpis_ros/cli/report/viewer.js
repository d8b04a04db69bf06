"use strict";

const VERTEX_SHADER = `#version 300 es
uniform mat3 rotation;
uniform vec3 shift;
uniform vec2 focal;
uniform float size, lift;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 colour;
layout(location = 2) in vec3 normal;
out vec3 tint;
out float light;
void main() {
  vec3 seen = rotation * position + shift;
  // Depth runs from a near plane to infinity. Points are lifted, to show on the surface.
  gl_Position = vec4(focal * seen.xy, -seen.z - 0.02 * (1.0 + lift), -seen.z);
  gl_PointSize = size;
  tint = colour;
  float facing = dot(rotation * normal, normalize(vec3(-0.35, 0.5, 0.8)));
  light = normal == vec3(0) ? 1.0 : 0.35 + 0.7 * abs(facing) / length(normal);
}`;

const FRAGMENT_SHADER = `#version 300 es
precision mediump float;
uniform bool round_points;
in vec3 tint;
in float light;
out vec4 pixel;
void main() {
  if (round_points && distance(gl_PointCoord, vec2(0.5)) > 0.5) discard;
  pixel = vec4(light * (gl_FrontFacing ? tint : mix(tint, vec3(0.5), 0.75)), 1);
}`;

const FOCAL = 2.4;
const RADIANS_PER_PIXEL = 0.008;
const ARROWS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };

const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (a) => a.map((each) => each / Math.hypot(...a));

function decoded(text, Type) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Type(bytes.buffer);
}

/** The sum of the area vectors of each vertex's triangles. */
function vertexNormals(points, corners) {
  const normals = new Float32Array(points.length);
  for (let i = 0; i < corners.length; i += 3) {
    const a = 3 * corners[i], b = 3 * corners[i + 1], c = 3 * corners[i + 2];
    for (let x = 0; x < 3; x++) {
      const y = (x + 1) % 3, z = (x + 2) % 3;
      const area = (points[b + y] - points[a + y]) * (points[c + z] - points[a + z])
        - (points[b + z] - points[a + z]) * (points[c + y] - points[a + y]);
      normals[a + x] += area, normals[b + x] += area, normals[c + x] += area;
    }
  }
  return normals;
}

function useShaders(gl) {
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  return (name) => gl.getUniformLocation(program, name);
}

/** Sends a layer to the GPU, and returns the function that draws it. */
function uploaded(gl, uniform, layer) {
  const state = gl.createVertexArray();
  const send = (target, data) => {
    gl.bindBuffer(target, gl.createBuffer());
    gl.bufferData(target, data, gl.STATIC_DRAW);
  };
  const attribute = (location, data, type) => {
    send(gl.ARRAY_BUFFER, data);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, 3, type, true, 0, 0);
  };
  gl.bindVertexArray(state);
  const points = decoded(layer.points, Float32Array), corners = decoded(layer.corners, Uint32Array);
  attribute(0, points, gl.FLOAT);
  attribute(1, decoded(layer.colours, Uint8Array), gl.UNSIGNED_BYTE);
  if (corners.length) {
    attribute(2, vertexNormals(points, corners), gl.FLOAT);
    send(gl.ELEMENT_ARRAY_BUFFER, corners);
  }
  return () => {
    gl.bindVertexArray(state);
    gl.uniform1f(uniform("size"), layer.size * devicePixelRatio);
    gl.uniform1f(uniform("lift"), layer.size * 0.001);
    gl.uniform1i(uniform("round_points"), layer.size > 4);
    if (corners.length) gl.drawElements(gl.TRIANGLES, corners.length, gl.UNSIGNED_INT, 0);
    else gl.drawArrays(gl[layer.mode], 0, points.length / 3);
  };
}

/** The rows of `axes` are the screen's right, up and toward the eye. The scene's radius is 1. */
class Eye {
  constructor({ toward, up }) {
    const right = unit(cross(up, toward));
    this.axes = [right, cross(unit(toward), right), unit(toward)];
    this.shift = [0, 0, -1.2 * FOCAL];
  }

  turn(x, y) {
    for (const [axis, angle] of [[0, x * RADIANS_PER_PIXEL], [1, -y * RADIANS_PER_PIXEL]]) {
      const a = this.axes[axis], b = this.axes[2], cos = Math.cos(angle), sin = Math.sin(angle);
      this.axes[axis] = a.map((each, i) => cos * each + sin * b[i]);
      this.axes[2] = b.map((each, i) => cos * each - sin * a[i]);
    }
  }

  slide(x, y, height) {
    const scale = -2 * this.shift[2] / FOCAL / height;
    this.shift[0] += x * scale;
    this.shift[1] -= y * scale;
  }

  zoom(amount) {
    this.shift[2] = -Math.min(Math.max(-this.shift[2] * Math.exp(amount), 0.03), 200);
  }
}

function show(canvas, scene) {
  const gl = canvas.getContext("webgl2");
  if (!gl) return canvas.replaceWith("This browser has no WebGL 2. Open mesh.ply in a mesh viewer.");
  const uniform = useShaders(gl), painters = [];
  const isOn = (name) => document.getElementsByName(name)[0]?.checked;
  let eye = new Eye(scene), isDue = false;

  function draw() {
    isDue = false;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((each) => Math.round(each * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.enable(gl.DEPTH_TEST);
    gl[isOn("Back faces") ? "disable" : "enable"](gl.CULL_FACE);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix3fv(uniform("rotation"), true, eye.axes.flat());
    gl.uniform3fv(uniform("shift"), eye.shift);
    gl.uniform2f(uniform("focal"), FOCAL * height / width, FOCAL);
    scene.layers.forEach((layer, index) => {
      if (isOn(layer.name)) (painters[index] ??= uploaded(gl, uniform, layer))();
    });
  }

  function redraw() {
    if (!isDue) requestAnimationFrame(draw);
    isDue = true;
  }

  canvas.oncontextmenu = () => false;
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = ({ buttons, shiftKey, movementX, movementY }) => {
    if (buttons === 1 && !shiftKey) eye.turn(movementX, movementY);
    else if (buttons) eye.slide(movementX, movementY, canvas.clientHeight);
    if (buttons) redraw();
  };
  canvas.onwheel = (event) => (eye.zoom(event.deltaY / 800), redraw(), false);
  canvas.ondblclick = () => (eye = new Eye(scene), redraw());
  canvas.onkeydown = ({ key }) => !(key in ARROWS) || (eye.turn(...ARROWS[key]), redraw(), false);
  document.onchange = redraw;
  new ResizeObserver(redraw).observe(canvas);
}

const canvas = document.querySelector("canvas");
if (canvas) show(canvas, JSON.parse(document.getElementById("scene").textContent));
