// The camera's picture and the prompts. `frame` changes only together with the canvas, so a
// prompt always names the frame that is on the screen.

const TAP_PX = 12; // a finger slides this far without meaning a box
const MAX_ZOOM = 8;
const REACTION_S = 0.5; // a tap this soon after the candidates appear was not meant for them
const OLD_S = 3;
const HOLD_AFTER_S = 1.5; // the agent keeps a frame for five seconds unless it is held

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const seconds = () => performance.now() / 1000;

// `onSlow` gets the stamp of a frame that takes long to download.
async function fetchFrame(url, onSlow) {
  const response = await fetch(url, { signal: AbortSignal.timeout(15000) });
  const arrived = seconds();
  if (response.status === 204) return null;
  const caption = JSON.parse(response.headers.get("X-Caption"));
  const timer = setInterval(() => onSlow?.(caption.stamp), HOLD_AFTER_S * 1000);
  const bitmap = await createImageBitmap(await response.blob().finally(() => clearInterval(timer)));
  return Object.freeze({ ...caption, bitmap, taken: arrived - caption.age });
}

export default {
  props: ["objects", "selected", "choosing", "online"],
  emits: ["ask", "hold", "choose", "leave"],
  template: `
    <section class="picture" aria-label="Camera">
      <div ref="stage" class="stage" :class="{ still: frozen || choosing }"
        :style="{ '--shape': frame ? frame.width / frame.height : 16 / 9 }"
        @pointerdown="press" @pointermove="move" @pointerup="release" @pointercancel="drop"
        @wheel.prevent="zoomAt(local($event), Math.exp(-$event.deltaY / 400))" @contextmenu.prevent>
        <canvas ref="canvas" v-show="frame" :data-stamp="frame?.stamp"
          :style="frame && placed([0, 0, frame.width, frame.height])" />
        <template v-for="{ object, box, point } in marks" :key="object.number">
          <div v-if="box" class="box" :class="classes(object)" :style="placed(box)" />
          <div v-if="point && !tight(box)" class="spot" :class="classes(object)" :style="placed(point)" />
          <div class="tag" :class="classes(object)" :style="tagged(box, point)">
            <b>{{ object.number }}</b><span v-if="object.name">{{ object.name }}</span>
          </div>
        </template>
        <template v-for="({ box }, index) in candidates">
          <div class="box ambiguous" :style="placed(box)" />
          <div class="tag ambiguous" :style="tagged(box)"><b>{{ letter(index) }}</b></div>
        </template>
        <div v-if="drag" class="box drawn" :style="placed(drag)" />
        <div v-if="echo" :key="echo" class="echo" :class="echo.length > 2 ? 'box' : 'spot'"
          :style="placed(echo)" @animationend="echo = null" />
        <p v-if="!frame" class="empty"><q-icon name="videocam_off" />No picture from the camera</p>
        <span v-else class="badge" :class="badge.kind">{{ badge.text }}</span>
        <button v-if="zoom > 1" class="whole" @pointerdown.stop @click="zoom = 1">
          <q-icon name="zoom_out_map" />Whole picture
        </button>
      </div>
      <div v-if="choosing" class="bar choices">
        <div>
          <button v-for="({ box, score }, index) in candidates" :key="frame.stamp + box"
            :disabled="!online" :aria-label="'Choose ' + letter(index)" @click="choose(index)">
            <canvas width="128" height="128" :ref="(canvas) => crop(canvas, box)" />
            <span><b>{{ letter(index) }}</b>{{ Math.round(score * 100) }}%</span>
          </button>
        </div>
        <button @click="$emit('leave')">Not now</button>
      </div>
      <form v-else class="bar" @submit.prevent="words.trim() && ask({})">
        <button type="button" class="freeze" :aria-pressed="frozen" :disabled="!frame"
          @click="frozen = !frozen">
          <q-icon :name="frozen ? 'play_arrow' : 'pause'" />{{ frozen ? "Go live" : "Freeze" }}
        </button>
        <input :value="words" @input="words = $event.target.value" aria-label="Words"
          enterkeyhint="search" placeholder="Tap the picture, drag a box, or describe it">
        <button class="primary" :disabled="!(online && frame && words.trim())">
          <q-icon name="search" />Find
        </button>
      </form>
    </section>`,
  data: () => ({
    frame: null,
    frozen: false,
    words: "",
    size: [1, 1],
    zoom: 1,
    centre: [0, 0],
    drag: null,
    echo: null,
    now: seconds(),
  }),
  computed: {
    // The stage's pixels from the frame's: times `scale`, plus `offset`.
    view() {
      const whole = [this.frame.width, this.frame.height];
      const scale = this.zoom * Math.min(this.size[0] / whole[0], this.size[1] / whole[1]);
      const offset = this.size.map((side, axis) => {
        const spare = side - whole[axis] * scale;
        return spare >= 0 ? spare / 2 : clamp(side / 2 - this.centre[axis] * scale, spare, 0);
      });
      return { scale, offset };
    },
    candidates() {
      return this.choosing && this.frame?.of === this.choosing.number ? this.choosing.candidates : [];
    },
    marks() {
      if (!this.frame || this.choosing) return [];
      return this.objects.flatMap((object) => {
        const tracked = object.followed && this.frame.marks.find((mark) => mark.id === object.id);
        const mark = tracked || (object.mark?.stamp === this.frame.stamp && object.mark);
        return mark && (mark.box || mark.point) ? [{ ...mark, object }] : [];
      });
    },
    badge() {
      const age = Math.max(this.now - this.frame.taken, 0);
      if (this.choosing) return { kind: "held", text: `Which one is “${this.choosing.name}”?` };
      if (!this.frozen && age > OLD_S) {
        return { kind: "old", text: `Not live: ${age.toFixed(0)} s old` };
      }
      const hint = this.words.trim() ? " · a tap or box goes with your words" : "";
      if (this.frozen) return { kind: "held", text: `Frozen, ${age.toFixed(0)} s old${hint}` };
      return { kind: "live", text: `Live${hint}` };
    },
  },
  watch: {
    frozen() {
      if (this.frozen) this.hold();
    },
    async "choosing.number"(number, before) {
      this.start = this.drag = null; // that finger was aimed at another picture
      if (!before) this.liveFrame = this.frame;
      if (!number) return this.draw(this.liveFrame);
      while (this.choosing?.number === number && !this.candidates.length) {
        const frame = await fetchFrame(`/picture/${number}`).catch(() => null);
        if (this.choosing?.number !== number) break;
        if (frame) this.draw(Object.freeze({ ...frame, of: number }));
        else await pause(1000);
      }
      this.zoom = 1;
      this.offered = seconds();
    },
  },
  mounted() {
    this.pointers = new Map();
    const stage = this.$refs.stage;
    new ResizeObserver(() => (this.size = [stage.clientWidth, stage.clientHeight])).observe(stage);
    setInterval(() => (this.now = seconds()), 500);
    // Again and again, as other viewers' holds push this one out.
    setInterval(() => this.frame && seconds() - this.frame.taken > HOLD_AFTER_S && this.hold(), 1000);
    this.play();
  },
  methods: {
    // The next frame is asked for only once this one is drawn, so the link sets the rate.
    async play() {
      const paused = () => this.frozen || this.choosing || this.pointers.size || document.hidden;
      for (;;) {
        if (paused()) {
          await pause(50);
          continue;
        }
        const url = this.frame ? `/picture?after=${this.frame.stamp}` : "/picture";
        const frame = await fetchFrame(url, this.hold).catch(() => pause(1000));
        if (frame && !paused()) {
          this.frame?.bitmap.close();
          this.draw(frame);
        } else frame?.bitmap.close();
      }
    },
    draw(frame) {
      this.frame = frame;
      if (!frame) return;
      const { canvas } = this.$refs;
      [canvas.width, canvas.height] = [frame.bitmap.width, frame.bitmap.height];
      canvas.getContext("2d").drawImage(frame.bitmap, 0, 0);
    },
    crop(canvas, [x0, y0, x1, y1]) {
      const { bitmap, width } = this.frame;
      const side = Math.max(x1 - x0, y1 - y0, 24) * 1.2;
      const part = [(x0 + x1 - side) / 2, (y0 + y1 - side) / 2, side, side];
      const source = part.map((value) => (value * bitmap.width) / width);
      canvas?.getContext("2d").drawImage(bitmap, ...source, 0, 0, canvas.width, canvas.height);
    },

    hold(stamp = this.frame.stamp) {
      if (this.online && !document.hidden) this.$emit("hold", { stamp });
    },
    ask(place) {
      if (!this.online) {
        Quasar.Notify.create({ type: "negative", position: "top", message: "Not sent: no link" });
      } else if (this.frame) {
        this.$emit("ask", { stamp: this.frame.stamp, text: this.words, ...place });
        this.echo = place.point ?? place.box;
        this.words = "";
        if (matchMedia("(pointer: coarse)").matches) document.activeElement.blur();
      }
    },
    choose(candidate) {
      if (this.online) this.$emit("choose", { number: this.choosing.number, candidate });
    },
    tap([x, y]) {
      if (!this.choosing) return this.ask({ point: [x, y] });
      if (seconds() - this.offered < REACTION_S) return;
      const reach = TAP_PX / this.view.scale;
      const away = ({ box: [x0, y0, x1, y1] }) =>
        x > x0 - reach && x < x1 + reach && y > y0 - reach && y < y1 + reach
          ? Math.hypot(x - (x0 + x1) / 2, y - (y0 + y1) / 2)
          : Infinity;
      const distances = this.candidates.map(away);
      const least = Math.min(...distances);
      if (least < Infinity) this.choose(distances.indexOf(least));
    },

    // One finger, or the left button, points. Two fingers, or another button, zoom and pan.
    press(event) {
      if (!this.frame) return;
      this.$refs.stage.setPointerCapture(event.pointerId);
      const at = this.local(event);
      this.pointers.set(event.pointerId, at);
      this.start = this.pointers.size === 1 && event.button === 0 ? this.toFrame(at) : null;
      this.drag = null;
    },
    move(event) {
      const before = this.pointers.get(event.pointerId);
      if (!before) return;
      const at = this.local(event);
      this.pointers.set(event.pointerId, at);
      if (this.start) {
        const end = this.toFrame(at);
        const far = Math.hypot(end[0] - this.start[0], end[1] - this.start[1]) * this.view.scale;
        this.drag = far > TAP_PX ? this.boxBetween(this.start, end) : null;
        return;
      }
      const other = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1];
      const span = (point) => Math.max(Math.hypot(point[0] - other[0], point[1] - other[1]), 1);
      const middle = (point) => point.map((value, axis) => (value + other[axis]) / 2);
      if (other) this.zoomAt(middle(before), span(at) / span(before), middle(at));
      else this.zoomAt(before, 1, at);
    },
    release(event) {
      const { start, drag } = this;
      this.drop(event);
      if (!start) return;
      const [x, y] = start;
      if (drag) {
        if (!this.choosing && drag[0] < drag[2] && drag[1] < drag[3]) this.ask({ box: drag });
      } else if (x >= 0 && y >= 0 && x <= this.frame.width && y <= this.frame.height) this.tap(start);
    },
    drop(event) {
      this.pointers.delete(event.pointerId);
      this.start = this.drag = null;
    },
    zoomAt(from, factor, to = from) {
      if (!this.frame) return;
      const fixed = this.toFrame(from);
      this.zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
      const { scale } = this.view;
      this.centre = fixed.map((value, axis) => value + (this.size[axis] / 2 - to[axis]) / scale);
    },

    local(event) {
      const { left, top } = this.$refs.stage.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top];
    },
    toFrame(point) {
      return point.map((value, axis) => (value - this.view.offset[axis]) / this.view.scale);
    },
    toStage(values) {
      return values.map((value, index) => value * this.view.scale + this.view.offset[index % 2]);
    },
    boxBetween(a, b) {
      const whole = [this.frame.width, this.frame.height];
      return [Math.min, Math.max].flatMap((pick) =>
        whole.map((side, axis) => clamp(pick(a[axis], b[axis]), 0, side)),
      );
    },
    placed(boxOrPoint) {
      const [x0, y0, x1, y1] = this.toStage(boxOrPoint);
      const corner = { left: `${x0}px`, top: `${y0}px` };
      return x1 === undefined ? corner : { ...corner, width: `${x1 - x0}px`, height: `${y1 - y0}px` };
    },
    // Above the object, or below it at the picture's top.
    tagged(box, point) {
      const [left, top, right, bottom] = this.toStage(box ?? [...point, ...point]);
      const gap = box ? 2 : 14;
      const y = top - gap > 26 ? top - gap - 26 : bottom + gap;
      if (left < this.size[0] - 160) return { left: `${left - gap}px`, top: `${y}px` };
      return { right: `${this.size[0] - right - gap}px`, top: `${y}px` };
    },
    // Too small for a ring inside, which would hide the object.
    tight(box) {
      return box && Math.min(box[2] - box[0], box[3] - box[1]) * this.view.scale < 48;
    },
    classes(object) {
      return [object.status, { selected: object.number === this.selected }];
    },
    letter: (index) => String.fromCharCode(65 + index),
  },
};
