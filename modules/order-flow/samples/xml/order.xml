<?xml version="1.0" encoding="UTF-8"?>
<order id="X-1">
  <customer>globex</customer>
  <line sku="MONITOR" quantity="1"/>
  <line sku="CABLE" quantity="3"/>
</order>
