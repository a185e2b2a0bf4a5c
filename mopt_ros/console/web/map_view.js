// Draws the aircraft and the objects on NiceGUI's Leaflet map. Leaflet reads strings as HTML, so
// names go in through textContent only.

// A disc stands in for it while its heading is unknown.
const AIRCRAFT = `<svg viewBox="-20 -20 40 40"><circle r="9"/>
  <path d="M0-18 3-14V-6L18 3V7L3 3V11L7 15V18L0 16-7 18V15L-3 11V3L-18 7V3L-3-6V-14Z"/></svg>`;

export default {
  props: ["objects", "selected", "aircraft", "online"],
  emits: ["select"],
  template: `
    <section class="map-view" aria-label="Map">
      <slot />
      <div class="tools">
        <button :aria-pressed="following" :disabled="!aircraft" @click="following = !following">
          <q-icon name="flight" />Follow
        </button>
        <button @click="showAll"><q-icon name="map" />All</button>
        <button class="roomy" aria-label="Zoom out" @click="map.zoomOut()"><q-icon name="remove" /></button>
        <button class="roomy" aria-label="Zoom in" @click="map.zoomIn()"><q-icon name="add" /></button>
      </div>
    </section>`,
  data: () => ({ following: true }),
  watch: {
    objects: "drawObjects",
    selected: "drawObjects",
    online: "drawObjects",
    aircraft: "drawAircraft",
    following: "reframe",
  },
  methods: {
    start(map, bounds) {
      this.map = map;
      this.bounds = bounds && L.latLngBounds(bounds); // There are none without a map.
      this.drawn = new Map();
      if (bounds) map.fitBounds(bounds, { animate: false });
      else map.setMaxZoom(21).fitWorld({ animate: false });
      map.on("dragstart", () => (this.following = false));
      new ResizeObserver(() => map.invalidateSize()).observe(map.getContainer());
      L.control.scale({ imperial: false }).addTo(map);
      const icon = L.divIcon({ className: "aircraft", html: AIRCRAFT, iconSize: [40, 40] });
      this.marker = L.marker([0, 0], { icon, interactive: false, zIndexOffset: 2000 });
      this.footprint = L.polygon([], { className: "footprint", interactive: false }).addTo(map);
      map.on("resize", this.reframe);
    },
    reframe() {
      this.framed = false;
      this.drawAircraft();
    },
    // On the map's side of the antimeridian.
    near([lat, lon]) {
      this.middle ??= this.bounds?.getCenter().lng ?? lon;
      return [lat, lon + 360 * Math.round((this.middle - lon) / 360)];
    },
    drawAircraft() {
      const { aircraft, map } = this;
      const footprint = (aircraft?.footprint ?? []).map(this.near);
      this.footprint.setLatLngs(footprint);
      if (!aircraft) return this.marker.remove();
      const place = this.near(aircraft.place);
      const element = this.marker.setLatLng(place).addTo(map).getElement();
      element.classList.toggle("telemetry", !aircraft.matched);
      element.classList.toggle("headless", aircraft.heading === null);
      element.firstChild.style.rotate = `${aircraft.heading ?? 0}deg`;
      if (!this.following) return;
      const view = L.latLngBounds([place, ...footprint]);
      if (!this.framed && footprint.length) {
        this.framed = true;
        map.fitBounds(view.pad(0.05), { animate: false });
      } else {
        // In steps, so that the map stands still to be read and tapped.
        const target = map.getBoundsZoom(view) >= map.getZoom() ? view.getCenter() : place;
        if (!map.getBounds().pad(-0.33).contains(target)) map.panTo(target);
      }
    },
    drawObjects() {
      const placed = new Map(this.objects.filter((one) => one.place).map((one) => [one.number, one]));
      for (const [number, { group }] of this.drawn) {
        if (placed.has(number)) continue;
        group.remove();
        this.drawn.delete(number);
      }
      for (const object of placed.values()) {
        if (!this.drawn.has(object.number)) this.drawn.set(object.number, this.layersFor(object));
        const layers = this.drawn.get(object.number);
        const { circle, outline, pin } = layers;
        const selected = object.number === this.selected;
        const styleKey = `${object.status} ${object.live && this.online} ${selected}`;
        if (layers.object === object && layers.styleKey === styleKey) continue;
        Object.assign(layers, { object, styleKey });
        const place = this.near(object.place);
        circle.setLatLng(place).setRadius(object.radius);
        outline.setLatLngs(object.outline.map(this.near));
        pin.setLatLng(place).setZIndexOffset(selected ? 1000 : 0);
        pin.getElement().querySelector("span").textContent = object.name;
        for (const layer of [circle, outline, pin]) {
          const { classList } = layer.getElement();
          for (const status of ["matched", "telemetry"]) classList.toggle(status, object.status === status);
          classList.toggle("past", !(object.live && this.online));
          classList.toggle("selected", selected);
        }
      }
    },
    layersFor({ number, place }) {
      const html = `<i></i><div class="tag"><b>${Number(number)}</b><span></span></div>`;
      const pin = L.marker(place, { icon: L.divIcon({ className: "pin", html, iconSize: [0, 0] }) });
      pin.on("click", () => this.$emit("select", number));
      const circle = L.circle(place, { radius: 1, className: "error", interactive: false });
      const outline = L.polygon([], { className: "outline", interactive: false });
      return { circle, outline, pin, group: L.layerGroup([circle, outline, pin]).addTo(this.map) };
    },
    reveal(number) {
      const circle = this.drawn.get(number)?.circle;
      if (!circle || this.map.getBounds().contains(circle.getBounds())) return;
      this.following = false;
      this.map.fitBounds(circle.getBounds(), { maxZoom: this.map.getZoom() });
    },
    showAll() {
      this.following = false;
      const all = L.latLngBounds([]).extend(this.bounds);
      for (const { pin } of this.drawn.values()) all.extend(pin.getLatLng());
      if (this.aircraft) all.extend(this.near(this.aircraft.place));
      if (all.isValid()) this.map.fitBounds(all.pad(0.02));
    },
  },
};
