<?xml version="1.0" encoding="UTF-8"?>
<order xmlns="urn:example:orders" id="007">
  <customer>Caf&#233; &amp; Co</customer>
  <shipping>express</shipping>
  <line sku="DOCK" quantity="2"/>
  <line sku="CABLE" quantity="12"/>
</order>
