// The root component: the state that page.py sends, the status of both links, and the three panes.
import MapView from "map_view";
import Objects from "objects";
import Picture from "picture";

const SILENCE_MS = 4000;

export default {
  components: { MapView, Objects, LivePicture: Picture },
  emits: ["ask", "hold", "choose", "rename", "cancel", "remove", "restore"],
  template: `
    <main class="console" :class="{ offline: alarm }">
      <header :class="alarm ? 'alarm' : problems.length ? 'warning' : 'well'">
        <q-icon :name="alarm ? 'link_off' : problems.length ? 'warning' : 'check_circle'" />
        <strong role="status">{{ alarm || problems[0]?.what || "Linked, all in order" }}
          <small class="roomy">{{ problems[0]?.detail }}</small></strong>
        <button v-if="problems.length > 1" :aria-expanded="unfolded" @click="unfolded = !unfolded">
          {{ problems.length - 1 }} more<q-icon :name="unfolded ? 'expand_less' : 'expand_more'" />
        </button>
        <span v-if="overview.simulated" class="simulated">Simulated</span>
        <button aria-label="Download" :disabled="disconnected || !objects.some((one) => one.place)">
          <q-icon name="download" /><span class="roomy">Download</span>
          <q-menu auto-close class="downloads" :transition-duration="0">
            <a v-for="name in ['GeoJSON', 'KML', 'CSV']" :href="'/objects.' + name.toLowerCase()"
              download>{{ name }}</a>
          </q-menu>
        </button>
      </header>
      <live-picture ref="picture" :objects="objects" :selected="selected" :choosing="choosing"
        :online="!alarm" @ask="$emit('ask', $event)" @hold="$emit('hold', $event)"
        @choose="$emit('choose', $event)" @leave="opened = null" />
      <map-view ref="map" :objects="objects" :selected="selected" :aircraft="overview.aircraft"
        :online="!alarm" @select="selected = $event">
        <slot />
        <ul v-show="unfolded" class="problems">
          <li v-for="{ what, detail } in problems.slice(1)">
            {{ what }} <small class="roomy">{{ detail }}</small>
          </li>
        </ul>
      </map-view>
      <objects :objects="objects" :selected="selected" :removed="overview.removed"
        :online="!alarm" :served="!disconnected" @act="(name, values) => $emit(name, values)"
        @open="opened = $event" @select="selected = $event; $refs.map.reveal($event)" />
    </main>`,
  data: () => ({
    byNumber: {},
    overview: { alarm: "Connecting…", problems: [] },
    selected: null,
    opened: null,
    disconnected: false,
    unfolded: true,
  }),
  computed: {
    objects() {
      return Object.values(this.byNumber).reverse();
    },
    alarm() {
      return this.disconnected ? "Link to the console lost. Reconnecting…" : this.overview.alarm;
    },
    problems() {
      return this.alarm ? [] : this.overview.problems;
    },
    choosing() {
      const object = this.byNumber[this.opened];
      return object?.candidates ? object : null;
    },
  },
  methods: {
    start(mapId, bounds) {
      this.$refs.map.start(getElement(mapId).map, bounds);
      // NiceGUI reloads when connecting times out. Out of range, that would swap the last known
      // positions for the browser's error page.
      const [defaultHandler] = window.socket.listeners("connect_error");
      window.socket.off("connect_error", defaultHandler);
      window.socket.on("connect_error", (error) => {
        if (error.message !== "timeout") defaultHandler(error);
      });
      window.socket.on("disconnect", () => (this.disconnected = true));
      window.socket.io.timeout(8000);
    },
    show({ overview, asked, ...objects }) {
      if (overview) this.overview = overview;
      if (asked?.length) this.selected = this.opened = asked[0];
      for (const [number, object] of Object.entries(objects)) {
        if (object) this.byNumber[number] = Object.freeze(object);
        else delete this.byNumber[number];
      }
      this.disconnected = false;
      clearTimeout(this.watchdog);
      this.watchdog = setTimeout(() => (this.disconnected = true), SILENCE_MS);
    },
  },
};
