// The list of objects, newest first.

const ICONS = {
  waiting: "hourglass_top",
  matched: "verified",
  telemetry: "warning",
  ambiguous: "help",
  none: "block",
};

const Row = {
  props: ["object", "selected", "online", "served"],
  emits: ["act", "open"],
  template: `
    <li :class="[object.status, { selected, past: object.place && !(object.live && online) }]">
      <b class="number">{{ object.number }}</b>
      <div class="about">
        <label class="name">
          <q-icon name="edit" />
          <input :value="draft ?? object.name" :aria-label="'Name of object ' + object.number"
            :placeholder="'Object ' + object.number" :disabled="!served" enterkeyhint="done"
            @input="draft = $event.target.value" @blur="rename" @keydown.enter="$event.target.blur()"
            @keydown.esc="draft = null; $event.target.blur()">
        </label>
        <div>
          <p class="status"><q-icon :name="icon" />{{ object.headline }} <b>{{ object.error }}</b></p>
          <p v-if="object.reason" class="reason">{{ object.reason }}</p>
          <p v-if="object.note" class="note">{{ note }}</p>
        </div>
      </div>
      <div class="actions">
        <button v-for="(text, system) in places" class="copy" :class="system"
          :title="system === 'utm' ? 'Copy as UTM' : 'Copy as decimal degrees'" @click="copy(text)">
          <small>{{ system === "utm" ? "UTM" : "Lat, lon" }}<q-icon name="content_copy" /></small>
          <span>{{ text }}</span>
        </button>
        <button v-if="object.candidates" class="primary" @click="$emit('open', object.number)">
          Choose among {{ object.candidates.length }}
        </button>
        <button v-if="object.followed" class="end" :disabled="!online" @click.stop="act('cancel')"
          title="Stop following it. Its last position stays.">Cancel</button>
        <button v-else class="end" :disabled="!served" @click.stop="act('remove')">Remove</button>
      </div>
    </li>`,
  data: () => ({ draft: null }),
  computed: {
    icon() {
      return ICONS[this.object.status];
    },
    note() {
      return this.served ? this.object.note : "No link: last known position";
    },
    places() {
      const { degrees, utm } = this.object;
      return { ...(degrees && { degrees }), ...(utm && { utm }) };
    },
  },
  watch: {
    selected: { handler: "reveal", immediate: true },
    "object.status": "reveal",
  },
  methods: {
    act(name, values) {
      this.$emit("act", name, { number: this.object.number, ...values });
    },
    rename() {
      if (this.draft !== null) this.act("rename", { name: this.draft });
      this.draft = null;
    },
    reveal() {
      if (this.selected) this.$nextTick(() => this.$el.scrollIntoView({ block: "nearest" }));
    },
    // Quasar's, as a tablet on plain HTTP has no navigator.clipboard.
    copy(text) {
      const say = (message, type) => Quasar.Notify.create({ message, type, timeout: 1500 });
      Quasar.copyToClipboard(text).then(
        () => say(`Copied ${text}`),
        () => say("This browser does not let the page copy", "negative"),
      );
    },
  },
};

export default {
  components: { Row },
  props: ["objects", "selected", "removed", "online", "served"],
  emits: ["act", "open", "select"],
  template: `
    <section class="objects" aria-label="Objects">
      <ol>
        <row v-for="object in objects" :key="object.number" :object="object" :online="online"
          :served="served" :selected="object.number === selected" @click="$emit('select', object.number)"
          @act="(name, values) => $emit('act', name, values)" @open="$emit('open', $event)" />
      </ol>
      <p v-if="!objects.length" class="empty">
        Tap the picture for that very spot. Drag a box, or type words, for an object.
        Freeze the picture and zoom in to aim.
      </p>
      <button v-if="removed" class="restore" :disabled="!served" @click="$emit('act', 'restore', {})">
        <q-icon name="undo" />Restore {{ removed }} removed
      </button>
    </section>`,
};
